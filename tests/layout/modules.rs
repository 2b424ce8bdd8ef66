//! Reads which modules of a crate name each other.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use syn::visit::{self, Visit};

/// The names that lead from a crate's root to a module or an item.
type Names = Vec<String>;

/// For each module, the siblings that it or one of its children needs.
pub type Needs = BTreeMap<String, BTreeSet<String>>;

#[derive(Default)]
struct Module {
    children: Vec<String>,
    /// What each `use` calls its path.
    imports: BTreeMap<String, Names>,
    paths: Vec<Names>,
}

pub struct Crate(BTreeMap<Names, Module>);

impl Crate {
    pub fn read(source: &Path) -> Self {
        let mut modules = Self(BTreeMap::new());
        modules.read_file(&source.join("lib.rs"), source, Vec::new());
        modules
    }

    fn read_file(&mut self, file: &Path, folder: &Path, names: Names) {
        let mut module = Module::default();
        module.visit_file(&syn::parse_file(&fs::read_to_string(file).unwrap()).unwrap());
        for child in &module.children {
            let mut file = folder.join(format!("{child}.rs"));
            if !file.exists() {
                file = folder.join(child).join("mod.rs");
            }
            let mut child_names = names.clone();
            child_names.push(child.clone());
            self.read_file(&file, &folder.join(child), child_names);
        }
        self.0.insert(names, module);
    }

    pub fn needs(&self) -> Needs {
        let mut needs = Needs::new();
        for (user, module) in &self.0 {
            for path in &module.paths {
                let home = self.home_of(user.clone(), path);
                let shared = user.iter().zip(&home).take_while(|(a, b)| a == b).count();
                // A module and its children are one unit, so only names that cross to a sibling count.
                if shared < user.len() && shared < home.len() {
                    let needed = home[..=shared].join("::");
                    needs.entry(user[..=shared].join("::")).or_default().insert(needed);
                }
            }
        }
        needs
    }

    /// The module that defines what `path` means in `place`. Re-exports are followed, since they would hide a cycle.
    fn home_of(&self, place: Names, path: &[String]) -> Names {
        self.resolve(place, path).unwrap_or_else(|holder| holder)
    }

    /// Gives the module that `path` names. If it leads to an item or into another crate, the error is the module
    /// in which it did so.
    fn resolve(&self, mut place: Names, path: &[String]) -> Result<Names, Names> {
        for name in path {
            let module = &self.0[&place];
            match name.as_str() {
                "crate" => place.clear(),
                "super" => drop(place.pop()),
                "self" => {}
                _ if module.children.contains(name) => place.push(name.clone()),
                _ => match module.imports.get(name) {
                    Some(import) if import[0] != *name => place = self.resolve(place, import)?,
                    _ => return Err(place),
                },
            }
        }
        Ok(place)
    }
}

impl Module {
    fn add_use(&mut self, mut path: Names, tree: &syn::UseTree) {
        let (name, alias) = match tree {
            syn::UseTree::Path(tree) => {
                path.push(tree.ident.to_string());
                return self.add_use(path, &tree.tree);
            }
            syn::UseTree::Group(group) => {
                for tree in &group.items {
                    self.add_use(path.clone(), tree);
                }
                return;
            }
            syn::UseTree::Glob(_) => return self.paths.push(path),
            syn::UseTree::Name(tree) => (&tree.ident, &tree.ident),
            syn::UseTree::Rename(tree) => (&tree.ident, &tree.rename),
        };
        path.push(name.to_string());
        self.imports.insert(alias.to_string(), path.clone());
        self.paths.push(path);
    }
}

impl Visit<'_> for Module {
    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        // Tests may use anything, and a module written inline is tests or generated code.
        let is_ours = item.content.is_none() && !item.ident.to_string().ends_with("tests");
        // The side of one OS is chosen by a `cfg_attr`, and has no file of the module's name.
        let is_for_one_os = item.attrs.iter().any(|attribute| attribute.path().is_ident("cfg_attr"));
        if is_ours && !is_for_one_os {
            self.children.push(item.ident.to_string());
        }
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.add_use(Vec::new(), &item.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.paths
                .push(path.segments.iter().map(|part| part.ident.to_string()).collect());
        }
        visit::visit_path(self, path);
    }
}
