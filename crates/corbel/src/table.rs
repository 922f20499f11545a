//! Text in columns, as kubectl prints it.

use unicode_width::UnicodeWidthStr;

const GAP: usize = 3;

/// How a list is printed.
#[derive(Clone, Copy, clap::ValueEnum)]
pub(crate) enum Output {
    Table,
    Json,
}

/// One line for the headings and one for each row.
pub(crate) fn table<const N: usize>(headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    columns(headings, rows, |_| true)
}

/// The same, without the columns that no row has anything in.
pub(crate) fn sparse_table<const N: usize>(headings: [&str; N], rows: Vec<[String; N]>) -> String {
    let is_used: [bool; N] = std::array::from_fn(|column| rows.iter().any(|row| !row[column].is_empty()));
    columns(headings, rows, |column| is_used[column])
}

fn columns<const N: usize>(
    headings: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
    is_shown: impl Fn(usize) -> bool,
) -> String {
    let rows = rows.into_iter().map(|row| row.map(|cell| one_line(&cell)));
    let rows: Vec<[String; N]> = [headings.map(str::to_owned)].into_iter().chain(rows).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or_default() + GAP);
    let line = |row: &[String; N]| {
        let padded = |column: usize| row[column].clone() + &" ".repeat(widths[column] - row[column].width());
        format!("{}\n", (0..N).filter(|column| is_shown(*column)).map(padded).collect::<String>().trim_end())
    };
    rows.iter().map(line).collect()
}

/// Calls `row` for each node of a tree, parents first, with the lines that lead to it.
pub(crate) fn walk<T>(node: &T, children: fn(&T) -> &[T], row: &mut impl FnMut(&str, &T)) {
    fn below<T>(node: &T, indent: &str, children: fn(&T) -> &[T], row: &mut impl FnMut(&str, &T)) {
        for (position, child) in children(node).iter().enumerate() {
            let (fork, trunk) =
                if position + 1 == children(node).len() { ("└─ ", "   ") } else { ("├─ ", "│  ") };
            row(&format!("{indent}{fork}"), child);
            below(child, &format!("{indent}{trunk}"), children, row);
        }
    }
    row("", node);
    below(node, "", children, row);
}

/// Text of several lines from the cluster, which must not steer the terminal.
pub(crate) fn plain_lines(text: &str) -> String {
    text.lines().map(|line| one_line(line) + "\n").collect()
}

/// Messages come from the cluster, and must neither break a line nor steer the terminal.
pub(crate) fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}
