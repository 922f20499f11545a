//! The messages of plugin protocols 5 and 6 that Corbel uses, with the fields that it reads or sets.

use std::collections::BTreeMap;

use prost::Message;

#[derive(Clone, Message)]
pub(super) struct Empty {}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Packed {
    #[prost(bytes = "vec", tag = 1)]
    pub msgpack: Vec<u8>,
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct Identity {
    #[prost(message, optional, tag = 1)]
    pub data: Option<Packed>,
}

pub(super) const SEVERITY_ERROR: i32 = 1;

#[derive(Clone, Message)]
pub(super) struct Diagnostic {
    #[prost(int32, tag = 1)]
    pub severity: i32,
    #[prost(string, tag = 2)]
    pub summary: String,
    #[prost(string, tag = 3)]
    pub detail: String,
    #[prost(message, optional, tag = 4)]
    pub attribute: Option<Path>,
}

#[derive(Clone, Message)]
pub(super) struct Path {
    #[prost(message, repeated, tag = 1)]
    pub steps: Vec<PathStep>,
}

#[derive(Clone, Message)]
pub(super) struct PathStep {
    #[prost(string, optional, tag = 1)]
    pub attribute: Option<String>,
    #[prost(string, optional, tag = 2)]
    pub key: Option<String>,
    #[prost(int64, optional, tag = 3)]
    pub index: Option<i64>,
}

#[derive(Clone, Message)]
pub(super) struct ClientCapabilities {
    #[prost(bool, tag = 2)]
    pub takes_write_only: bool,
}

#[derive(Clone, Message)]
pub(super) struct ServerCapabilities {
    #[prost(bool, tag = 1)]
    pub plans_destroy: bool,
    #[prost(bool, tag = 2)]
    pub is_schema_call_optional: bool,
}

/// Each schema stays encoded until it is needed: AWS has thousands.
#[derive(Clone, Message)]
pub(super) struct SchemaReply {
    #[prost(bytes = "vec", tag = 1)]
    pub provider: Vec<u8>,
    #[prost(btree_map = "string, bytes", tag = 2)]
    pub resources: BTreeMap<String, Vec<u8>>,
    #[prost(btree_map = "string, bytes", tag = 3)]
    pub data_sources: BTreeMap<String, Vec<u8>>,
    #[prost(message, repeated, tag = 4)]
    pub diagnostics: Vec<Diagnostic>,
    #[prost(message, required, tag = 6)]
    pub capabilities: ServerCapabilities,
    #[prost(btree_map = "string, bytes", tag = 9)]
    pub lists: BTreeMap<String, Vec<u8>>,
}

#[derive(Clone, Message)]
pub(super) struct Schema {
    #[prost(int64, tag = 1)]
    pub version: i64,
    #[prost(message, required, tag = 2)]
    pub block: SchemaBlock,
}

#[derive(Clone, Message)]
pub(super) struct SchemaBlock {
    /// Each is an [`Attribute`], and also an [`Attribute5`] or an [`Attribute6`].
    #[prost(bytes = "vec", repeated, tag = 2)]
    pub attributes: Vec<Vec<u8>>,
    #[prost(message, repeated, tag = 3)]
    pub blocks: Vec<NestedBlock>,
    #[prost(string, tag = 4)]
    pub description: String,
    #[prost(bool, tag = 6)]
    pub deprecated: bool,
}

#[derive(Clone, Message)]
pub(super) struct Attribute {
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(bytes = "vec", tag = 2)]
    pub constraint: Vec<u8>,
    #[prost(string, tag = 3)]
    pub description: String,
    #[prost(bool, tag = 4)]
    pub required: bool,
    #[prost(bool, tag = 5)]
    pub optional: bool,
    #[prost(bool, tag = 6)]
    pub computed: bool,
    #[prost(bool, tag = 7)]
    pub sensitive: bool,
    #[prost(bool, tag = 9)]
    pub deprecated: bool,
}

#[derive(Clone, Message)]
pub(super) struct Attribute5 {
    #[prost(bool, tag = 10)]
    pub write_only: bool,
}

#[derive(Clone, Message)]
pub(super) struct Attribute6 {
    #[prost(message, optional, tag = 10)]
    pub nested: Option<NestedType>,
    #[prost(bool, tag = 11)]
    pub write_only: bool,
}

pub(super) const NESTING_LIST: i32 = 2;
pub(super) const NESTING_SET: i32 = 3;
pub(super) const NESTING_MAP: i32 = 4;
pub(super) const NESTING_GROUP: i32 = 5;

#[derive(Clone, Message)]
pub(super) struct NestedType {
    #[prost(bytes = "vec", repeated, tag = 1)]
    pub attributes: Vec<Vec<u8>>,
    #[prost(int32, tag = 3)]
    pub nesting: i32,
}

#[derive(Clone, Message)]
pub(super) struct NestedBlock {
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(message, required, tag = 2)]
    pub block: SchemaBlock,
    #[prost(int32, tag = 3)]
    pub nesting: i32,
    #[prost(int64, tag = 4)]
    pub min_items: i64,
    #[prost(int64, tag = 5)]
    pub max_items: i64,
}

#[derive(Clone, Message)]
pub(super) struct IdentitySchemasReply {
    #[prost(btree_map = "string, bytes", tag = 1)]
    pub schemas: BTreeMap<String, Vec<u8>>,
}

#[derive(Clone, Message)]
pub(super) struct IdentitySchema {
    #[prost(message, repeated, tag = 2)]
    pub attributes: Vec<IdentityAttribute>,
}

#[derive(Clone, Message)]
pub(super) struct IdentityAttribute {
    #[prost(string, tag = 1)]
    pub name: String,
    #[prost(bool, tag = 3)]
    pub required: bool,
}

#[derive(Clone, Message)]
pub(super) struct ValidateProvider {
    #[prost(message, required, tag = 1)]
    pub config: Packed,
}

/// The reply to [`ValidateProvider`], [`Upgrade`] and [`ReadData`].
#[derive(Clone, Message)]
pub(super) struct ValueReply {
    #[prost(message, required, tag = 1)]
    pub value: Packed,
    #[prost(message, repeated, tag = 2)]
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Clone, Message)]
pub(super) struct Configure {
    #[prost(string, tag = 1)]
    pub client_version: String,
    #[prost(message, required, tag = 2)]
    pub config: Packed,
}

#[derive(Clone, Message)]
pub(super) struct Validate {
    #[prost(string, tag = 1)]
    pub type_name: String,
    #[prost(message, required, tag = 2)]
    pub config: Packed,
    #[prost(message, required, tag = 3)]
    pub capabilities: ClientCapabilities,
}

/// The reply to [`Configure`] and [`Validate`].
#[derive(Clone, Message)]
pub(super) struct Verdict {
    #[prost(message, repeated, tag = 1)]
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Clone, Message)]
pub(super) struct Upgrade {
    #[prost(string, tag = 1)]
    pub type_name: String,
    #[prost(int64, tag = 2)]
    pub version: i64,
    #[prost(message, required, tag = 3)]
    pub state: RawState,
}

#[derive(Clone, Message)]
pub(super) struct RawState {
    #[prost(bytes = "vec", tag = 1)]
    pub json: Vec<u8>,
}

#[derive(Clone, Message)]
pub(super) struct Read {
    #[prost(string, tag = 1)]
    pub type_name: String,
    #[prost(message, required, tag = 2)]
    pub state: Packed,
    #[prost(bytes = "vec", tag = 3)]
    pub private: Vec<u8>,
    #[prost(message, optional, tag = 6)]
    pub identity: Option<Identity>,
}

#[derive(Clone, Message)]
pub(super) struct ReadReply {
    #[prost(message, required, tag = 1)]
    pub state: Packed,
    #[prost(message, repeated, tag = 2)]
    pub diagnostics: Vec<Diagnostic>,
    #[prost(bytes = "vec", tag = 3)]
    pub private: Vec<u8>,
    #[prost(message, optional, tag = 5)]
    pub identity: Option<Identity>,
}

#[derive(Clone, Message)]
pub(super) struct Plan {
    #[prost(string, tag = 1)]
    pub type_name: String,
    #[prost(message, required, tag = 2)]
    pub prior: Packed,
    #[prost(message, required, tag = 3)]
    pub proposed: Packed,
    #[prost(message, required, tag = 4)]
    pub config: Packed,
    #[prost(bytes = "vec", tag = 5)]
    pub private: Vec<u8>,
    #[prost(message, optional, tag = 8)]
    pub identity: Option<Identity>,
}

#[derive(Clone, Message)]
pub(super) struct PlanReply {
    #[prost(message, required, tag = 1)]
    pub planned: Packed,
    #[prost(message, repeated, tag = 2)]
    pub requires_replace: Vec<Path>,
    #[prost(bytes = "vec", tag = 3)]
    pub private: Vec<u8>,
    #[prost(message, repeated, tag = 4)]
    pub diagnostics: Vec<Diagnostic>,
    #[prost(message, optional, tag = 7)]
    pub identity: Option<Identity>,
}

#[derive(Clone, Message)]
pub(super) struct Apply {
    #[prost(string, tag = 1)]
    pub type_name: String,
    #[prost(message, required, tag = 2)]
    pub prior: Packed,
    #[prost(message, required, tag = 3)]
    pub planned: Packed,
    #[prost(message, required, tag = 4)]
    pub config: Packed,
    #[prost(bytes = "vec", tag = 5)]
    pub private: Vec<u8>,
    #[prost(message, optional, tag = 7)]
    pub identity: Option<Identity>,
}

#[derive(Clone, Message)]
pub(super) struct ApplyReply {
    #[prost(message, required, tag = 1)]
    pub state: Packed,
    #[prost(bytes = "vec", tag = 2)]
    pub private: Vec<u8>,
    #[prost(message, repeated, tag = 3)]
    pub diagnostics: Vec<Diagnostic>,
    #[prost(bool, tag = 4)]
    pub legacy_type_system: bool,
}

#[derive(Clone, Message)]
pub(super) struct Import {
    #[prost(string, tag = 1)]
    pub type_name: String,
    #[prost(string, tag = 2)]
    pub id: String,
    #[prost(message, optional, tag = 4)]
    pub identity: Option<Identity>,
}

#[derive(Clone, Message)]
pub(super) struct ImportReply {
    #[prost(message, repeated, tag = 1)]
    pub resources: Vec<ImportedResource>,
    #[prost(message, repeated, tag = 2)]
    pub diagnostics: Vec<Diagnostic>,
}

#[derive(Clone, Message)]
pub(super) struct ImportedResource {
    #[prost(string, tag = 1)]
    pub type_name: String,
    #[prost(message, required, tag = 2)]
    pub state: Packed,
    #[prost(bytes = "vec", tag = 3)]
    pub private: Vec<u8>,
    #[prost(message, optional, tag = 4)]
    pub identity: Option<Identity>,
}

#[derive(Clone, Message)]
pub(super) struct ReadData {
    #[prost(string, tag = 1)]
    pub type_name: String,
    #[prost(message, required, tag = 2)]
    pub config: Packed,
}

#[derive(Clone, Message)]
pub(super) struct List {
    #[prost(string, tag = 1)]
    pub type_name: String,
    #[prost(message, required, tag = 2)]
    pub config: Packed,
    #[prost(bool, tag = 3)]
    pub with_values: bool,
    #[prost(int64, tag = 4)]
    pub limit: i64,
}

#[derive(Clone, Message)]
pub(super) struct Listed {
    #[prost(message, required, tag = 1)]
    pub identity: Identity,
    #[prost(message, required, tag = 3)]
    pub value: Packed,
    #[prost(message, repeated, tag = 4)]
    pub diagnostics: Vec<Diagnostic>,
}
