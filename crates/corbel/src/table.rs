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
    let rows = rows.into_iter().map(|row| row.map(|cell| one_line(&cell)));
    let rows: Vec<[String; N]> = [headings.map(str::to_owned)].into_iter().chain(rows).collect();
    let widths: [usize; N] =
        std::array::from_fn(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or_default() + GAP);
    let line = |row: &[String; N]| {
        let padded = |(cell, width): (&String, usize)| cell.clone() + &" ".repeat(width - cell.width());
        format!("{}\n", row.iter().zip(widths).map(padded).collect::<String>().trim_end())
    };
    rows.iter().map(line).collect()
}

/// Messages come from the cluster, and must neither break a line nor steer the terminal.
pub(crate) fn one_line(text: &str) -> String {
    text.replace(char::is_control, " ")
}
