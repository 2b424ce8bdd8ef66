use proptest::prelude::*;

use super::*;

fn text(id: u64, words: &str) -> Line {
    Line {
        id,
        role: "text".into(),
        text: words.into(),
        ..Default::default()
    }
}

/// Lines whose ids count up from `first_id`.
fn texts(first_id: u64, all: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<Line> {
    (first_id..)
        .zip(all)
        .map(|(id, words)| text(id, words.as_ref()))
        .collect()
}

fn compare(before: &[Line], after: &[Line]) -> (Vec<Change>, u32) {
    between(&Comparison {
        before: before.iter().collect(),
        after: after.iter().collect(),
        ..Default::default()
    })
}

fn summary(before: &[Line], after: &[Line]) -> Vec<String> {
    let describe = |change: Change| {
        let kind = change.kind().as_str_name();
        format!("{kind} {}>{} {}", change.old_text(), change.text, change.state)
    };
    let changes = compare(before, after).0.into_iter();
    changes.map(|change| describe(change).trim().to_owned()).collect()
}

#[test]
fn a_replaced_element_is_one_change() {
    let before = texts(1, ["Shop", "Order placed", "Bye"]);
    let after = texts(10, ["Shop", "Something went wrong", "Bye"]);
    assert_eq!(summary(&before, &after), ["CHANGED Order placed>Something went wrong"]);
}

#[test]
fn counters_that_take_each_others_values_have_both_changed() {
    let changes = summary(&texts(1, ["1", "2"]), &texts(1, ["2", "3"]));
    assert_eq!(changes, ["CHANGED 1>2", "CHANGED 2>3"]);
}

#[test]
fn a_list_that_shifts_through_its_elements_has_lost_one() {
    let names = |from| (from..50).map(|n| format!("Tea {n}"));
    assert_eq!(summary(&texts(1, names(0)), &texts(1, names(1))), ["REMOVED >Tea 0"]);
}

#[test]
fn a_sorted_list_names_its_new_head() {
    let changes = summary(&texts(1, ["Shop", "a", "b", "c"]), &texts(10, ["Shop", "c", "b", "a"]));
    assert_eq!(changes, ["CHANGED >c moved"]);
}

#[test]
fn clocks_and_a_new_list_do_not_drown_a_remark() {
    let clocks = |second: u32| texts(1, (0..40).map(|n| format!("{n} min {second} s")));
    let mut after = clocks(2);
    after.extend(texts(100, (0..200).map(|n| format!("Tea {n}"))));
    after.push(text(999, "Saved"));
    let (changes, left_out) = compare(&clocks(1), &after);
    assert!(changes.iter().any(|change| change.text == "Saved"));
    assert_eq!(changes.len() + left_out as usize, 241);
}

#[test]
fn the_end_of_a_long_text_shows_if_it_is_what_changed() {
    let long = |end: &str| [text(1, &("tea ".repeat(500) + end))];
    let (changes, _) = compare(&long("is hot"), &long("is cold"));
    assert!(changes[0].old_text().ends_with("tea is hot") && changes[0].text.ends_with("tea is cold"));
    assert!(changes[0].text.len() < 100);
}

proptest! {
    #![proptest_config(util::seeded())]

    #[test]
    fn a_page_that_is_drawn_again_has_not_changed(words in prop::collection::vec("[a-cé]{1,2}", 0..40)) {
        prop_assert_eq!(compare(&texts(1, &words), &texts(100, &words)), (Vec::new(), 0));
    }

    #[test]
    fn new_words_are_reported_or_counted(
        before in prop::collection::vec("[a-cé]{1,3}", 0..60),
        after in prop::collection::vec("[a-cé]{1,3}", 0..60),
        first_id in 1..80u64,
    ) {
        let (changes, left_out) = compare(&texts(1, &before), &texts(first_id, &after));
        let is_untold = |words: &&String| !before.contains(words) && changes.iter().all(|change| change.text != **words);
        prop_assert!(after.iter().filter(is_untold).count() <= left_out as usize);
        prop_assert!(changes.len() <= 30);
    }
}
