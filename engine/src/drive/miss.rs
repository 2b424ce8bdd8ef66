//! Saying why a locator has matched nothing, and what it may have meant.

use std::time::Duration;

use proto::v1::action::{Kind, drag};
use proto::v1::{Action, Locator};
use serde::Deserialize;
use serde_json::json;
use util::locator::{Mode, Role, Step, Words};

use super::locate::describe;
use super::matches::{Query, each_match};
use super::{Driver, Error};
use crate::error::{Obstacle, Problem};
use crate::lookup::Scope;

/// The call's own time has run out by now, so a slow page gets no explanation.
const TIME_TO_EXPLAIN: Duration = Duration::from_secs(2);
const LISTED: usize = 3;
/// Texts that are less alike than this seldom have a word in common.
const LEAST_LIKENESS: f64 = 0.4;
/// Comparing two texts takes the product of their lengths.
const COMPARED_CHARACTERS: usize = 100;

/// A visible element, and one of the texts by which it can be found.
#[derive(Deserialize)]
struct Landmark {
    id: u32,
    kind: LandmarkKind,
    role: String,
    text: String,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase")]
enum LandmarkKind {
    Role,
    Text,
    /// The attribute that the failed step looks at, or the id if that step is CSS.
    Attribute,
}

pub(super) fn locators_of(action: &Action) -> Vec<&Locator> {
    let mut locators = Vec::from_iter(&action.target);
    if let Some(Kind::Drag(drag)) = &action.kind
        && let Some(drag::End::To(end)) = &drag.end
    {
        locators.push(end);
    }
    locators
}

impl Driver {
    /// If time has run out for want of a match, this adds what is known about that to the error.
    pub(super) async fn explain_miss<T>(
        &self,
        mut result: Result<T, Error>,
        locators: Vec<&Locator>,
    ) -> Result<T, Error> {
        if let Err(Error::Timeout {
            obstacle: Obstacle::Target(problem),
            ..
        }) = &mut result
        {
            self.explain_absence(problem, locators).await;
        }
        result
    }

    /// The explanation is about the first of the locators that has no match.
    pub(super) async fn explain_absence(&self, problem: &mut Problem, locators: Vec<&Locator>) {
        if *problem != Problem::Absent {
            return;
        }
        let explain = async {
            for locator in locators {
                if let Ok(Some(explanation)) = self.explain(locator).await {
                    return Some(explanation);
                }
            }
            None
        };
        if let Ok(Some(explanation)) = tokio::time::timeout(TIME_TO_EXPLAIN, explain).await
            && !explanation.is_empty()
        {
            *problem = Problem::Missed(explanation);
        }
    }

    /// Gives `None` if the locator does match.
    async fn explain(&self, locator: &Locator) -> Result<Option<String>, Error> {
        let whole = Query::new(locator)?;
        let mut part = whole.clone();
        part.chain.steps.clear();
        let mut scopes = self.matches(&part).await?;
        if scopes.is_empty() {
            return Ok(Some(String::new()));
        }
        for step in &whole.chain.steps {
            part.chain.steps.push(step.clone());
            let matches = self.matches(&part).await?;
            if matches.is_empty() {
                return Ok(Some(self.explain_step(&whole, &part, scopes).await?.join(". ")));
            }
            scopes = matches;
        }
        Ok(None)
    }

    /// The last step of `part` has found nothing in `scopes`.
    async fn explain_step(
        &self,
        whole: &Query<'_>,
        part: &Query<'_>,
        scopes: Vec<Scope>,
    ) -> Result<Vec<String>, Error> {
        let mut remarks = Vec::new();
        let step = &part.chain.steps[part.chain.steps.len() - 1];
        let number = part.chain.steps.len() + usize::from(part.chain.start.is_some());
        if number > 1 {
            let count = each_match(&scopes).count();
            remarks.push(format!(
                "Step {number} ({step}) leaves none of {count} that matched before it"
            ));
        } else if whole.chain.steps.len() > 1 {
            remarks.push(format!("Step 1 ({step}) matches nothing"));
        }
        let with_hidden = Query {
            with_hidden: true,
            ..part.clone()
        };
        if let Some((found, _)) = each_match(&self.matches(&with_hidden).await?).next() {
            let element = describe(&found).await?;
            remarks.push(format!("What matches is hidden, aria-hidden or inert: {element}"));
        }
        if !part.all_frames && part.chain.start.is_none() && self.lookup().frames().await?.len() > 1 {
            let in_frames = Query {
                all_frames: true,
                ..part.clone()
            };
            if let Some((found, _)) = each_match(&self.matches(&in_frames).await?).next() {
                let element = describe(&found).await?;
                remarks.push(format!(
                    "Another frame has a match (begin with `iframe >> `): {element}"
                ));
            }
        }
        let nearest = nearest(step, &self.enter_frames(scopes).await?).await?;
        if !nearest.is_empty() {
            remarks.push(format!("Nearest: {}", nearest.join("; ")));
        }
        Ok(remarks)
    }
}

async fn nearest(step: &Step, scopes: &[Scope]) -> Result<Vec<String>, Error> {
    let Some(wanted) = wanted_text(step) else {
        return Ok(Vec::new());
    };
    let mut ranked = Vec::new();
    for scope in scopes {
        let arguments = json!([step, scope.ids()]);
        let landmarks: Vec<Landmark> = scope.agent.call_with_roles("finder.landmarks", arguments).await?;
        for landmark in landmarks {
            ranked.push((
                nearness(step, wanted, &landmark),
                scope.agent.id(landmark.id).0,
                landmark,
            ));
        }
    }
    ranked.retain(|(nearness, ..)| *nearness >= LEAST_LIKENESS);
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut listed: Vec<(u64, &Landmark)> = Vec::new();
    for (_, id, landmark) in &ranked {
        let is_new = |(other_id, other): &(u64, &Landmark)| other_id != id && other.text != landmark.text;
        if listed.len() < LISTED && listed.iter().all(is_new) {
            listed.push((*id, landmark));
        }
    }
    let describe = |(id, landmark)| format!("{} (node={id})", step_for(landmark, step));
    Ok(listed.into_iter().map(describe).collect())
}

fn wanted_text(step: &Step) -> Option<&str> {
    match step {
        Step::Text(words)
        | Step::HasText(words)
        | Step::Label(words)
        | Step::Placeholder(words)
        | Step::Alt(words)
        | Step::Title(words)
        | Step::TestId(words) => Some(&words.text),
        Step::Role(role) => Some(role.name.as_ref().map_or("", |name| &name.text)),
        Step::Css(selector) => selector.strip_prefix('#'),
        _ => None,
    }
}

fn nearness(step: &Step, wanted: &str, landmark: &Landmark) -> f64 {
    let likeness = likeness(wanted, &landmark.text);
    match (step, landmark.kind) {
        // Any element of the right role is worth naming, and one with the right name is worth more.
        (Step::Role(role), _) if role.role == landmark.role => LEAST_LIKENESS + likeness * 0.7,
        (Step::Role(role), LandmarkKind::Role) if wanted.is_empty() => self::likeness(&role.role, &landmark.role) - 0.2,
        (Step::Text(_) | Step::HasText(_), LandmarkKind::Text) | (_, LandmarkKind::Attribute) => likeness + 0.05,
        // A cell or a row has the name of the control inside it, which is more likely to be meant.
        _ if ["cell", "gridcell", "row"].contains(&landmark.role.as_str()) => likeness - 0.05,
        _ => likeness,
    }
}

/// It is 1 for texts that differ only in their letter case, and 0 for those with nothing in common.
fn likeness(a: &str, b: &str) -> f64 {
    if a.is_empty() || b.is_empty() {
        return 0.;
    }
    let start = |text: &str| {
        text.to_lowercase()
            .chars()
            .take(COMPARED_CHARACTERS)
            .collect::<String>()
    };
    let a = start(a);
    let b = start(b);
    strsim::sorensen_dice(&a, &b).max(strsim::normalized_damerau_levenshtein(&a, &b))
}

/// The step that would find a landmark.
fn step_for(landmark: &Landmark, failed: &Step) -> Step {
    let words = Words {
        text: landmark.text.clone(),
        mode: Mode::Exact,
    };
    match (landmark.kind, failed) {
        (LandmarkKind::Role, _) => Step::Role(Role {
            role: landmark.role.clone(),
            name: (!words.text.is_empty()).then_some(words),
            states: Vec::new(),
        }),
        (LandmarkKind::Text, _) => Step::Text(words),
        (LandmarkKind::Attribute, Step::Placeholder(_)) => Step::Placeholder(words),
        (LandmarkKind::Attribute, Step::Alt(_)) => Step::Alt(words),
        (LandmarkKind::Attribute, Step::Title(_)) => Step::Title(words),
        (LandmarkKind::Attribute, Step::TestId(_)) => Step::TestId(words),
        (LandmarkKind::Attribute, _) => Step::Css(format!("[id={words}]")),
    }
}
