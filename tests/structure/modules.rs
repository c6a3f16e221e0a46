//! A crate's modules, read from its source: what each defines, imports and mentions.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Attribute, Ident, Item, ItemMod, UseTree, Visibility};

/// The segments of a path, as written, or the full path of a module without its `crate`.
pub type Segments = Vec<String>;

/// The tokens of these macros are code for another crate.
const QUOTING_MACROS: [&str; 3] = ["quote", "quote_spanned", "parse_quote"];

#[derive(Default)]
pub struct ModuleSource {
    /// The names of its own items, other than modules.
    pub defined: BTreeSet<String>,
    pub imports: Vec<Import>,
    /// Every path in its code, outside `use` items.
    pub mentions: BTreeSet<Segments>,
}

/// One leaf of a `use` tree.
pub struct Import {
    pub path: Segments,
    /// The name that it brings into scope, or `None` for a glob.
    pub name: Option<String>,
    pub is_reexport: bool,
}

pub type Modules = BTreeMap<Segments, ModuleSource>;

/// Reads `lib.rs` or `main.rs` in `folder`, and every module below it. Code under `#[cfg(test)]` is left out.
pub fn read(folder: &Path) -> Modules {
    let mut modules = Modules::new();
    let is_a_program = folder.join("main.rs").is_file();
    add(
        &mut modules,
        Vec::new(),
        &parse(&folder.join(if is_a_program { "main.rs" } else { "lib.rs" })),
        folder,
    );
    modules
}

fn parse(file: &Path) -> Vec<Item> {
    let text = std::fs::read_to_string(file).unwrap_or_else(|error| panic!("{file:?}: {error}"));
    syn::parse_file(&text).unwrap().items
}

/// Adds the module at `path`, whose children's files are in `folder`.
fn add(modules: &mut Modules, path: Segments, items: &[Item], folder: &Path) {
    let mut source = ModuleSource::default();
    for item in items.iter().filter(|item| !is_for_tests(attributes(item))) {
        let Item::Mod(ItemMod { ident, content, .. }) = item else {
            source.defined.extend(name(item).map(Ident::to_string));
            source.visit_item(item);
            continue;
        };
        let folder = folder.join(ident.to_string());
        let items = match content {
            Some((_, items)) => items.clone(),
            None if folder.join("mod.rs").is_file() => parse(&folder.join("mod.rs")),
            None => parse(&folder.with_extension("rs")),
        };
        add(modules, extended(&path, ident), &items, &folder);
    }
    modules.insert(path, source);
}

pub fn extended(path: &[String], segment: &(impl ToString + ?Sized)) -> Segments {
    [path, &[segment.to_string()]].concat()
}

impl ModuleSource {
    fn import(&mut self, prefix: &[String], tree: &UseTree, visibility: &Visibility) {
        let (last, name) = match tree {
            UseTree::Path(step) => {
                return self.import(&extended(prefix, &step.ident), &step.tree, visibility);
            }
            UseTree::Group(group) => {
                return group
                    .items
                    .iter()
                    .for_each(|tree| self.import(prefix, tree, visibility));
            }
            UseTree::Name(leaf) if leaf.ident == "self" => (None, prefix.last().cloned()),
            UseTree::Name(leaf) => (Some(&leaf.ident), Some(leaf.ident.to_string())),
            UseTree::Rename(leaf) => (Some(&leaf.ident), Some(leaf.rename.to_string())),
            UseTree::Glob(_) => (None, None),
        };
        self.imports.push(Import {
            path: last.map_or(prefix.to_vec(), |last| extended(prefix, last)),
            name,
            is_reexport: !matches!(visibility, Visibility::Inherited),
        });
    }

    /// A macro's body has no syntax tree, so its paths are found as names joined by `::`.
    fn mention_paths_in(&mut self, tokens: TokenStream) {
        let mut path = Segments::new();
        let mut punctuation = String::new();
        for token in tokens {
            match token {
                TokenTree::Punct(mark) => {
                    punctuation.push(mark.as_char());
                    continue;
                }
                TokenTree::Ident(name) if punctuation == "::" => path.push(name.to_string()),
                TokenTree::Ident(name) => {
                    self.mentions.insert(std::mem::take(&mut path));
                    // After one dot comes a field or a method.
                    path.extend((punctuation != ".").then(|| name.to_string()));
                }
                TokenTree::Group(group) => self.mention_paths_in(group.stream()),
                TokenTree::Literal(_) => {}
            }
            punctuation.clear();
        }
        self.mentions.insert(path);
    }
}

impl Visit<'_> for ModuleSource {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.import(&[], &item.tree, &item.vis);
    }

    fn visit_impl_item_fn(&mut self, function: &syn::ImplItemFn) {
        if !is_for_tests(&function.attrs) {
            visit::visit_impl_item_fn(self, function);
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        let segments = path
            .segments
            .iter()
            .map(|segment| segment.ident.to_string());
        self.mentions.insert(segments.collect());
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_path(&call.path);
        if !QUOTING_MACROS.iter().any(|name| call.path.is_ident(name)) {
            self.mention_paths_in(call.tokens.clone());
        }
    }

    fn visit_visibility(&mut self, _: &Visibility) {}

    fn visit_attribute(&mut self, _: &Attribute) {}
}

fn is_for_tests(attributes: &[Attribute]) -> bool {
    let mut lists = attributes
        .iter()
        .filter_map(|attribute| attribute.meta.require_list().ok());
    lists.any(|list| {
        let condition = list.tokens.to_string().replace(' ', "");
        list.path.is_ident("cfg")
            && (["test", "doctest"].contains(&&*condition) || condition.starts_with("all(test,"))
    })
}

fn attributes(item: &Item) -> &[Attribute] {
    match item {
        Item::Const(item) => &item.attrs,
        Item::Enum(item) => &item.attrs,
        Item::Fn(item) => &item.attrs,
        Item::Impl(item) => &item.attrs,
        Item::Macro(item) => &item.attrs,
        Item::Mod(item) => &item.attrs,
        Item::Static(item) => &item.attrs,
        Item::Struct(item) => &item.attrs,
        Item::Trait(item) => &item.attrs,
        Item::Type(item) => &item.attrs,
        Item::Use(item) => &item.attrs,
        _ => &[],
    }
}

fn name(item: &Item) -> Option<&Ident> {
    match item {
        Item::Const(item) => Some(&item.ident),
        Item::Enum(item) => Some(&item.ident),
        Item::Fn(item) => Some(&item.sig.ident),
        Item::Macro(item) => item.ident.as_ref(),
        Item::Static(item) => Some(&item.ident),
        Item::Struct(item) => Some(&item.ident),
        Item::Trait(item) => Some(&item.ident),
        Item::Type(item) => Some(&item.ident),
        Item::Union(item) => Some(&item.ident),
        _ => None,
    }
}
