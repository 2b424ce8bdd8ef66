//! Checks a request's `Emulation`, before any browser starts.

use engine::{Emulation, Position, UserAgent, Viewport};
use tonic::Status;

use super::v1::emulation::ColorScheme;
use super::{Reason, devices, v1};

const LARGEST_VIEWPORT: u32 = 16_384;
const LONGEST_TEXT: usize = 1024;
/// In metres. It is about what a phone's GPS gives.
const DEFAULT_ACCURACY: f64 = 10.0;
const PERMISSIONS: [&str; 20] = [
    "accelerometer",
    "ambient-light-sensor",
    "background-sync",
    "camera",
    "clipboard-read",
    "clipboard-write",
    "geolocation",
    "gyroscope",
    "idle-detection",
    "local-fonts",
    "local-network-access",
    "magnetometer",
    "microphone",
    "midi",
    "notifications",
    "payment-handler",
    "persistent-storage",
    "screen-wake-lock",
    "storage-access",
    "window-management",
];

pub(super) fn checked(asked: v1::Emulation) -> Result<Emulation, Status> {
    let mut emulation = Emulation::default();
    if !asked.device.is_empty() {
        let device = devices::named(&asked.device)?;
        emulation.viewport = Some(device.viewport);
        emulation.touch = device.viewport.mobile;
        emulation.user_agent = Some(device.user_agent);
    }
    if let Some(asked) = asked.viewport {
        emulation.viewport = Some(viewport(asked, emulation.viewport)?);
    }
    emulation.touch = asked.touch.unwrap_or(emulation.touch);
    if let Some(agent) = text(&asked.user_agent, "user agent", |agent| {
        !agent.contains(char::is_control)
    })? {
        emulation.user_agent = Some(UserAgent::new(agent));
    }
    emulation.locale = text(&asked.locale.replace('_', "-"), "locale, such as de-DE", is_locale)?;
    emulation.time_zone = time_zone(&asked.time_zone)?;
    emulation.prefers_dark = match asked.color_scheme() {
        ColorScheme::Unspecified => None,
        ColorScheme::Light => Some(false),
        ColorScheme::Dark => Some(true),
    };
    for name in &asked.permissions {
        emulation.permissions.push(permission(name)?);
    }
    if let Some(asked) = asked.geolocation {
        emulation.position = Some(position(asked)?);
        emulation.permissions.push("geolocation".into());
    }
    Ok(emulation)
}

/// What the request leaves out comes from the device.
fn viewport(asked: v1::emulation::Viewport, of_device: Option<Viewport>) -> Result<Viewport, Status> {
    let mut scale = asked.device_scale_factor;
    if scale == 0.0 {
        scale = of_device.map_or(1.0, |device| device.scale);
    }
    let sides = 1..=LARGEST_VIEWPORT;
    if !sides.contains(&asked.width) || !sides.contains(&asked.height) || !(0.1..=10.0).contains(&scale) {
        let limits = format!("a viewport's sides are 1 to {LARGEST_VIEWPORT}, and its scale 0.1 to 10");
        return Err(Reason::BadArgument.with(limits));
    }
    Ok(Viewport {
        width: asked.width,
        height: asked.height,
        scale,
        mobile: asked.mobile || of_device.is_some_and(|device| device.mobile),
    })
}

fn text(text: &str, what: &str, is_valid: fn(&str) -> bool) -> Result<Option<String>, Status> {
    let text = text.trim();
    if text.is_empty() {
        return Ok(None);
    }
    if text.len() > LONGEST_TEXT || !is_valid(text) {
        return Err(Reason::BadArgument.with(format!("{text:?} is not a valid {what}")));
    }
    Ok(Some(text.to_owned()))
}

fn is_locale(locale: &str) -> bool {
    let is_part = |part: &str| (1..=8).contains(&part.len()) && part.bytes().all(|c| c.is_ascii_alphanumeric());
    let language = locale.split('-').next().unwrap_or_default();
    let is_language = (2..=3).contains(&language.len()) && language.bytes().all(|c| c.is_ascii_alphabetic());
    is_language && locale.split('-').all(is_part)
}

/// The browser takes a zone's name only in its proper letter case.
fn time_zone(name: &str) -> Result<Option<String>, Status> {
    let is_known = |name: &str| jiff::tz::db().is_definitively_empty() || jiff::tz::TimeZone::get(name).is_ok();
    let Some(name) = text(name, "time zone, such as Europe/Berlin", is_known)? else {
        return Ok(None);
    };
    let zone = jiff::tz::TimeZone::get(&name).ok();
    let proper = zone.as_ref().and_then(|zone| zone.iana_name());
    Ok(Some(proper.unwrap_or(&name).to_owned()))
}

fn permission(name: &str) -> Result<String, Status> {
    let plain = name.trim().to_ascii_lowercase();
    if !PERMISSIONS.contains(&plain.as_str()) {
        let names = PERMISSIONS.join(", ");
        return Err(Reason::BadArgument.with(format!("there is no permission {name:?}; there are {names}")));
    }
    Ok(plain)
}

fn position(asked: v1::emulation::Geolocation) -> Result<Position, Status> {
    let position = Position {
        latitude: asked.latitude,
        longitude: asked.longitude,
        accuracy: asked.accuracy.unwrap_or(DEFAULT_ACCURACY),
    };
    let complaint = if !(-90.0..=90.0).contains(&position.latitude) {
        "a geolocation's latitude is -90 to 90"
    } else if !(-180.0..=180.0).contains(&position.longitude) {
        "a geolocation's longitude is -180 to 180"
    } else if !(0.0..f64::INFINITY).contains(&position.accuracy) {
        "a geolocation's accuracy is 0 or more metres"
    } else {
        return Ok(position);
    };
    Err(Reason::BadArgument.with(complaint))
}
