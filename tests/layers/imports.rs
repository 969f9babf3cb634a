//! Which of a crate's top-level modules names which. Code that only tests have does not count.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use syn::punctuated::Punctuated;
use syn::visit::{self, Visit};
use syn::{Attribute, Expr, Item, ItemMod, ItemUse, Macro, Token, UseTree};

#[derive(Default)]
pub struct Imports {
    /// The names at the crate's root that each top-level module reaches for.
    names: BTreeMap<String, BTreeSet<String>>,
    /// The module of each name that the root exports again.
    exported: BTreeMap<String, String>,
    sources: PathBuf,
    /// The path of the module that is being read.
    module: Vec<String>,
}

impl Imports {
    pub fn of_crate(sources: &Path) -> Self {
        let mut imports = Self { sources: sources.to_owned(), ..Self::default() };
        imports.read(&sources.join("lib.rs"));
        imports
    }

    fn read(&mut self, file: &Path) {
        let text = std::fs::read_to_string(file).expect("a source file");
        self.visit_file(&syn::parse_file(&text).expect("valid Rust"));
    }

    /// Modules that each use the next, with the first again at the end.
    pub fn cycle(&self) -> Option<Vec<String>> {
        let mut cleared = BTreeSet::new();
        self.names.keys().find_map(|module| self.cycle_after(&mut Vec::new(), module, &mut cleared))
    }

    fn cycle_after<'a>(
        &'a self,
        path: &mut Vec<String>,
        module: &'a String,
        cleared: &mut BTreeSet<&'a String>,
    ) -> Option<Vec<String>> {
        if let Some(start) = path.iter().position(|earlier| earlier == module) {
            return Some(path[start..].iter().chain([module]).cloned().collect());
        } else if cleared.contains(module) {
            return None;
        }
        path.push(module.clone());
        let used = self.names.get(module).into_iter().flatten();
        let used = used.map(|name| self.exported.get(name).unwrap_or(name));
        let cycle = used
            .filter(|used| *used != module)
            .find_map(|used| self.cycle_after(path, used, cleared));
        path.pop();
        cleared.insert(module);
        cycle
    }

    fn add(&mut self, path: &[String]) {
        let supers = path.iter().take_while(|segment| *segment == "super").count();
        let from_root = match path {
            [first, rest @ ..] if first == "crate" => rest,
            _ if supers == self.module.len() => &path[supers..],
            _ => return,
        };
        match (self.module.first(), from_root) {
            (Some(module), [name, ..]) => {
                _ = self.names.entry(module.clone()).or_default().insert(name.clone())
            }
            (None, [module, .., name]) => _ = self.exported.insert(name.clone(), module.clone()),
            _ => {}
        }
    }

    fn add_tree(&mut self, mut path: Vec<String>, tree: &UseTree) {
        match tree {
            UseTree::Path(step) => {
                path.extend(Some(step.ident.to_string()).filter(|name| name != "self"));
                return self.add_tree(path, &step.tree);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|it| self.add_tree(path.clone(), it));
            }
            UseTree::Name(name) => path.push(name.ident.to_string()),
            UseTree::Rename(rename) => path.push(rename.ident.to_string()),
            UseTree::Glob(_) => {}
        }
        self.add(&path);
    }
}

fn is_for_tests(attributes: &[Attribute]) -> bool {
    let mut conditions = attributes.iter().filter(|attribute| attribute.path().is_ident("cfg"));
    conditions.any(|condition| condition.parse_args::<syn::Ident>().is_ok_and(|it| it == "test"))
}

impl Visit<'_> for Imports {
    fn visit_item(&mut self, item: &Item) {
        match item {
            Item::Mod(ItemMod { attrs, .. }) | Item::Use(ItemUse { attrs, .. })
                if is_for_tests(attrs) => {}
            _ => visit::visit_item(self, item),
        }
    }

    fn visit_item_mod(&mut self, module: &ItemMod) {
        self.module.push(module.ident.to_string());
        if module.content.is_some() {
            visit::visit_item_mod(self, module);
        } else {
            let path = self.sources.join(self.module.join("/"));
            self.read(&if path.join("mod.rs").exists() {
                path.join("mod.rs")
            } else {
                path.with_extension("rs")
            });
        }
        self.module.pop();
    }

    fn visit_item_use(&mut self, item: &ItemUse) {
        self.add_tree(Vec::new(), &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if !self.module.is_empty() {
            self.add(&Vec::from_iter(
                path.segments.iter().map(|segment| segment.ident.to_string()),
            ));
        }
        visit::visit_path(self, path);
    }

    /// Most macros take expressions, as `format!` and `assert!` do.
    fn visit_macro(&mut self, call: &Macro) {
        let arguments = call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated);
        arguments.iter().flatten().for_each(|argument| self.visit_expr(argument));
        self.visit_path(&call.path);
    }
}
