//! A filter is taken, or refused at a column that it has.
#![no_main]

use traffic::filter::Filter;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Err(error) = text.parse::<Filter>() {
        assert!((1..=text.chars().count() + 1).contains(&error.column), "{error}");
    }
});
