//! Holds the source to the layers of docs/architecture.md. Cargo itself refuses a cycle between crates.

mod modules;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use self::modules::{Crate, Needs};

/// A crate may use only those in an earlier layer.
const LAYERS: &[&[&str]] = &[
    &["wiremirror-platform", "wiremirror-proto", "wiremirror-util"],
    &["wiremirror-storage", "wiremirror-wire"],
    &["wiremirror-traffic"],
    &["wiremirror-chromium"],
    &["wiremirror-engine"],
    &["wiremirror-server", "wiremirror-client"],
    &["wiremirror"],
];

struct Package {
    name: String,
    source: PathBuf,
    /// Our own crates that it is built with.
    uses: Vec<String>,
}

fn packages() -> Vec<Package> {
    let output = Command::new(env!("CARGO"))
        .args(["metadata", "--no-deps", "--offline", "--format-version=1"])
        .output()
        .unwrap();
    let metadata: Value = serde_json::from_slice(&output.stdout).unwrap();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let mut packages = Vec::new();
    for package in metadata["packages"].as_array().unwrap() {
        let dependencies = package["dependencies"].as_array().unwrap().iter();
        packages.push(Package {
            name: text(&package["name"]),
            source: Path::new(&text(&package["manifest_path"])).with_file_name("src"),
            uses: dependencies
                .filter(|dependency| dependency["path"].is_string() && dependency["kind"].is_null())
                .map(|dependency| text(&dependency["name"]))
                .collect(),
        });
    }
    packages.retain(|package| package.name != "wiremirror-fuzz");
    packages
}

fn shortest_cycle_through(start: &str, needs: &Needs) -> Option<Vec<String>> {
    let mut seen = BTreeSet::new();
    let mut trails = VecDeque::from([vec![start.to_owned()]]);
    while let Some(trail) = trails.pop_front() {
        for next in needs.get(trail.last().unwrap()).into_iter().flatten() {
            let mut longer = trail.clone();
            longer.push(next.clone());
            if next == start {
                return Some(longer);
            }
            if seen.insert(next) {
                trails.push_back(longer);
            }
        }
    }
    None
}

fn cycles(source: &Path) -> Vec<String> {
    let needs = Crate::read(source).needs();
    let mut cycles = BTreeMap::new();
    for cycle in needs.keys().filter_map(|start| shortest_cycle_through(start, &needs)) {
        let members: BTreeSet<_> = cycle.iter().cloned().collect();
        cycles.entry(members).or_insert(cycle.join(" -> "));
    }
    cycles.into_values().collect()
}

#[test]
fn a_crate_uses_only_lower_layers() {
    let layer = |name: &str| LAYERS.iter().position(|layer| layer.contains(&name)).expect(name);
    for package in packages() {
        for used in &package.uses {
            assert!(layer(used) < layer(&package.name), "{} uses {used}", package.name);
        }
    }
}

#[test]
fn the_client_builds_without_the_store_or_the_browser() {
    let mut packages = packages().into_iter();
    let client = packages.find(|package| package.name == "wiremirror-client").unwrap();
    for used in &client.uses {
        assert!(LAYERS[0].contains(&used.as_str()), "the client uses {used}");
    }
}

#[test]
fn no_modules_need_each_other() {
    let mut found = Vec::new();
    for package in packages() {
        for cycle in cycles(&package.source) {
            found.push(format!("{}: {cycle}", package.name));
        }
    }
    assert!(found.is_empty(), "{}", found.join("\n"));
}

#[test]
fn a_cycle_is_found_through_a_child_and_a_re_export() {
    let source = tempfile::tempdir().unwrap();
    fs::create_dir(source.path().join("a")).unwrap();
    for (name, text) in [
        ("lib.rs", "mod a; mod b; mod c; pub use self::a::A;"),
        ("a/mod.rs", "mod child; pub struct A;"),
        ("a/child.rs", "fn f() { crate::b::g() }"),
        ("b.rs", "use super::{A, c::C}; pub fn g() {}"),
        ("c.rs", "pub struct C;"),
    ] {
        fs::write(source.path().join(name), text).unwrap();
    }
    assert_eq!(cycles(source.path()), ["a -> b -> a"]);
}
