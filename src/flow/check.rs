//! Everything that can be known of a flow before a browser starts.

use anyhow::{Context, bail, ensure};
use client::locator;
use proto::v1;
use proto::v1::flow::extract::Source;
use proto::v1::flow::step::Kind;
use util::address::parse_page_url;

use super::totp;

pub(crate) fn check(flow: &v1::Flow) -> anyhow::Result<()> {
    parse_page_url(&flow.url).context("url")?;
    if let Some(login) = &flow.login {
        parse_page_url(&login.url).context("login.url")?;
        let needed = [
            ("userField", &login.user_field),
            ("passwordField", &login.password_field),
            ("submit", &login.submit),
            ("success", &login.success),
        ];
        ensure!(
            !login.user.is_empty() && !login.password.is_empty(),
            "login needs a user and a password"
        );
        for (name, text) in needed {
            is_locator(text).with_context(|| format!("login.{name}"))?;
        }
        ensure!(
            login.code_field.is_empty() == login.totp_secret.is_empty(),
            "login.codeField and login.totpSecret go together"
        );
        ensure!(
            login.code_field.is_empty() || totp::key(&login.totp_secret).is_some(),
            "login.totpSecret is not base32"
        );
    }
    let mut names = Vec::new();
    for (index, step) in flow.steps.iter().enumerate() {
        check_step(step, &mut names).with_context(|| format!("steps[{index}]"))?;
    }
    Ok(())
}

fn check_step<'a>(step: &'a v1::flow::Step, names: &mut Vec<&'a str>) -> anyhow::Result<()> {
    match step
        .kind
        .as_ref()
        .context("the step is empty; in YAML, a text that starts with # must be quoted")?
    {
        Kind::Goto(url) => Ok(parse_page_url(url).map(drop)?),
        Kind::Fill(fill) if fill.text.is_none() => bail!("fill needs a text; \"\" clears the field"),
        Kind::Click(target) | Kind::WaitFor(target) | Kind::Fill(v1::flow::Fill { target, .. }) => is_locator(target),
        Kind::Sleep(_) => Ok(()),
        Kind::Action(action) => action.kind.as_ref().map(drop).context("the action has no kind"),
        Kind::Extract(extract) => {
            ensure!(
                !extract.name.is_empty() && !names.contains(&extract.name.as_str()),
                "extract needs a name of its own"
            );
            names.push(&extract.name);
            match extract.source.as_ref().context("extract needs `from` or `response`")? {
                Source::From(target) if extract.field.is_empty() => is_locator(target),
                Source::Response(pattern) if extract.attribute.is_empty() => {
                    Ok(util::pattern::Patterns::new(&[pattern]).map(drop)?)
                }
                _ => bail!("`attribute` goes with `from`, and `field` with `response`"),
            }
        }
    }
}

fn is_locator(text: &str) -> anyhow::Result<()> {
    ensure!(
        !text.trim().is_empty(),
        "a locator is needed; in YAML, one that starts with # must be quoted"
    );
    Ok(locator::parse(text, false).map(drop)?)
}
