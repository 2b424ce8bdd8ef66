//! Refuses input that no page could use, before any of it is sent.

use proto::v1::action::{Half, Kind, drag};
use proto::v1::node_query::Point;
use proto::v1::{Action, InputEvent, Locator};

use super::{Error, keys};

/// No viewport comes near this size. With a position such as 1e300, the browser never finishes a drag.
const FARTHEST_POINT: f64 = 1e7;
/// It is far more than any page is long, since a huge distance is a common way to scroll to the end.
const LONGEST_SCROLL: f64 = 1e10;
const MOST_CLICKS: usize = 100;
const MOST_KEYS_AT_ONCE: usize = 100;
/// Each character takes two events, so longer text is better inserted than typed.
const MOST_TYPED: usize = 100_000;
/// Each step of a composition repeats all of the text so far.
const MOST_COMPOSED: usize = 1000;
const MOST_EVENTS: usize = 10_000;

pub(super) fn check_action(action: &Action) -> Result<(), Error> {
    if let Some(target) = &action.target {
        check_locator(target)?;
    }
    match &action.kind {
        Some(Kind::Click(click)) => {
            check_count("a click's count", click.count as usize, MOST_CLICKS)?;
            check_count("the number of modifiers", click.modifiers.len(), MOST_KEYS_AT_ONCE)?;
            keys::modifiers(&click.modifiers, Half::Both)?;
            check_point(click.position.unwrap_or_default())
        }
        Some(Kind::Compose(text)) => check_count(
            "the number of characters to compose",
            text.chars().count(),
            MOST_COMPOSED,
        ),
        Some(Kind::Type(text)) => check_count("the number of characters to type", text.chars().count(), MOST_TYPED),
        Some(Kind::Key(chord)) => {
            let count = chord.keys.split_terminator('+').count();
            check_count("the number of keys in a chord", count, MOST_KEYS_AT_ONCE)?;
            keys::chord(&chord.keys, chord.only()).map(drop)
        }
        Some(Kind::Scroll(by)) => check_scroll(by.x, by.y),
        Some(Kind::Drag(drag)) => match &drag.end {
            Some(drag::End::By(by)) => check_pixels("a drag's offset", by.x, by.y, FARTHEST_POINT),
            Some(drag::End::To(end)) => check_locator(end),
            None => Ok(()),
        },
        _ => Ok(()),
    }
}

pub(super) fn check_events(events: &[InputEvent]) -> Result<(), Error> {
    check_count("the number of events", events.len(), MOST_EVENTS)?;
    for event in events {
        check_point(Point { x: event.x, y: event.y })?;
        check_scroll(event.delta_x, event.delta_y)?;
    }
    Ok(())
}

pub(crate) fn check_locator(locator: &Locator) -> Result<(), Error> {
    match super::chain::chain_of(locator)?.start {
        Some(util::locator::Start::Point { x, y }) => check_point(Point { x, y }),
        _ => Ok(()),
    }
}

pub(crate) fn check_point(point: Point) -> Result<(), Error> {
    check_pixels("a position", point.x, point.y, FARTHEST_POINT)
}

fn check_scroll(x: f64, y: f64) -> Result<(), Error> {
    check_pixels("a distance to scroll", x, y, LONGEST_SCROLL)
}

fn check_pixels(what: &str, x: f64, y: f64, most: f64) -> Result<(), Error> {
    // Each comparison is false for NaN.
    if x.abs() <= most && y.abs() <= most {
        return Ok(());
    }
    Err(Error::Invalid(format!(
        "{what} must be a number of pixels from -{most} to {most}"
    )))
}

fn check_count(what: &str, count: usize, most: usize) -> Result<(), Error> {
    if count > most {
        return Err(Error::Invalid(format!("{what} is at most {most}")));
    }
    Ok(())
}
