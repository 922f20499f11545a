//! All of a provider's schemas, in the form in which they are cached.

use prost::Message;

use super::{Failure, Plugin, messages as wire, without_errors};
use crate::model::{Block, Field, Form, Type};

#[derive(Clone, Message)]
pub(crate) struct Schemas {
    #[prost(uint32, tag = 1)]
    protocol: u32,
    #[prost(message, required, tag = 2)]
    reply: wire::SchemaReply,
    #[prost(message, required, tag = 3)]
    identities: wire::IdentitySchemasReply,
}

/// The schema of a resource type, a data source or a listing.
#[derive(Clone)]
pub(crate) struct TypeSchema {
    pub(crate) name: String,
    /// The version of its state.
    pub(crate) version: i64,
    pub(crate) description: String,
    pub(crate) block: Block,
    pub(super) plans_destroy: bool,
}

impl Schemas {
    pub(crate) async fn ask(plugin: &Plugin) -> Result<Self, Failure> {
        let mut reply: wire::SchemaReply = plugin.call("GetProviderSchema", wire::Empty {}).await?;
        without_errors(std::mem::take(&mut reply.diagnostics))?;
        let identities = plugin.call_if_implemented("GetResourceIdentitySchemas").await?;
        Ok(Self { protocol: plugin.protocol, reply, identities })
    }

    /// Whether a new process must be asked for its schema before it works.
    pub(crate) fn must_be_asked(&self) -> bool {
        !self.reply.capabilities.is_schema_call_optional
    }

    pub(crate) fn types(&self) -> impl Iterator<Item = &str> {
        self.reply.resources.keys().map(String::as_str)
    }

    pub(crate) fn config(&self) -> Option<Block> {
        Some(self.schema("", &self.reply.provider)?.block.with_text_from_secrets())
    }

    pub(crate) fn resource(&self, name: &str) -> Option<TypeSchema> {
        let schema = self.schema(name, self.reply.resources.get(name)?)?;
        Some(TypeSchema { block: schema.block.with_computed_id(), ..schema })
    }

    pub(crate) fn data_source(&self, name: &str) -> Option<TypeSchema> {
        self.schema(name, self.reply.data_sources.get(name)?)
    }

    pub(crate) fn listing(&self, name: &str) -> Option<TypeSchema> {
        self.schema(name, self.reply.lists.get(name)?)
    }

    /// The attributes that identify a resource, each with whether an import needs it.
    pub(crate) fn identity(&self, name: &str) -> Vec<(String, bool)> {
        let schema = self.identities.schemas.get(name).and_then(|it| wire::IdentitySchema::decode(&it[..]).ok());
        schema.into_iter().flat_map(|it| it.attributes).map(|it| (it.name, it.required)).collect()
    }

    fn schema(&self, name: &str, bytes: &[u8]) -> Option<TypeSchema> {
        let wire::Schema { version, block } = Message::decode(bytes).ok()?;
        Some(TypeSchema {
            name: name.to_owned(),
            version,
            block: self.block(&block.attributes, &block.blocks)?,
            description: block.description,
            plans_destroy: self.reply.capabilities.plans_destroy,
        })
    }

    fn block(&self, attributes: &[Vec<u8>], blocks: &[wire::NestedBlock]) -> Option<Block> {
        let attributes = attributes.iter().map(|bytes| self.attribute(bytes));
        attributes.chain(blocks.iter().map(|nested| self.nested_block(nested))).collect::<Option<_>>().map(Block::new)
    }

    fn attribute(&self, bytes: &[u8]) -> Option<Field> {
        let common = wire::Attribute::decode(bytes).ok()?;
        let wire::Attribute6 { nested, write_only } = match self.protocol {
            5 => wire::Attribute6 { nested: None, write_only: wire::Attribute5::decode(bytes).ok()?.write_only },
            _ => Message::decode(bytes).ok()?,
        };
        let of_type = match nested {
            Some(nested) => nest(self.block(&nested.attributes, &[])?, nested.nesting),
            None => Type::parse(&serde_json::from_slice(&common.constraint).ok()?)?,
        };
        Some(Field {
            name: common.name,
            of_type,
            description: common.description,
            is_required: common.required,
            is_settable: common.required || common.optional,
            is_computed: common.computed,
            is_deprecated: common.deprecated,
            is_secret: common.sensitive || write_only,
            is_write_only: write_only,
            ..Field::default()
        })
    }

    fn nested_block(&self, nested: &wire::NestedBlock) -> Option<Field> {
        let form = match nested.nesting {
            wire::NESTING_LIST | wire::NESTING_SET if nested.max_items == 1 => Form::OneBlock,
            wire::NESTING_LIST | wire::NESTING_SET | wire::NESTING_MAP => Form::Blocks,
            wire::NESTING_GROUP => Form::Group,
            _ => Form::Attribute,
        };
        Some(Field {
            name: nested.name.clone(),
            of_type: nest(self.block(&nested.block.attributes, &nested.block.blocks)?, nested.nesting),
            description: nested.block.description.clone(),
            form,
            is_required: nested.min_items > 0,
            is_settable: true,
            is_deprecated: nested.block.deprecated,
            ..Field::default()
        })
    }
}

fn nest(block: Block, nesting: i32) -> Type {
    let object = Type::Object(block);
    match nesting {
        wire::NESTING_LIST => Type::List(object.into()),
        wire::NESTING_SET => Type::Set(object.into()),
        wire::NESTING_MAP => Type::Map(object.into()),
        _ => object,
    }
}
