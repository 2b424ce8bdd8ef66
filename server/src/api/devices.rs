//! The devices that a session can be told to be, by name.

use engine::{UserAgent, Viewport};
use tonic::Status;

use super::Reason;

const CHROME: &str = "AppleWebKit/537.36 (KHTML, like Gecko) Chrome/156.0.0.0";
const SAFARI: &str = "AppleWebKit/605.1.15 (KHTML, like Gecko) Version/18.5 Mobile/15E148 Safari/604.1";

enum System {
    IPhone,
    IPad,
    AndroidPhone { model: &'static str },
    AndroidTablet { model: &'static str },
    Windows,
}

/// The name, the viewport's width and height, the pixel ratio, and the system.
const DEVICES: [(&str, u32, u32, f64, System); 8] = [
    ("iPhone SE", 375, 667, 2.0, System::IPhone),
    ("iPhone 15", 393, 659, 3.0, System::IPhone),
    ("iPhone 15 Pro Max", 430, 739, 3.0, System::IPhone),
    ("iPad", 810, 1080, 2.0, System::IPad),
    ("Pixel 7", 412, 839, 2.625, System::AndroidPhone { model: "Pixel 7" }),
    ("Galaxy S24", 360, 780, 3.0, System::AndroidPhone { model: "SM-S921U" }),
    (
        "Galaxy Tab S9",
        640,
        1024,
        2.5,
        System::AndroidTablet { model: "SM-X710" },
    ),
    ("Desktop Chrome", 1280, 720, 1.0, System::Windows),
];

pub(super) struct Device {
    pub viewport: Viewport,
    pub user_agent: UserAgent,
}

/// Letter case, spaces and dashes do not matter in the name.
pub(super) fn named(name: &str) -> Result<Device, Status> {
    let plain = |name: &str| name.replace([' ', '-', '_'], "").to_lowercase();
    let Some((_, width, height, scale, system)) = DEVICES.iter().find(|device| plain(device.0) == plain(name)) else {
        let names = DEVICES.map(|device| device.0).join(", ");
        return Err(Reason::BadArgument.with(format!("there is no device {name:?}; there are {names}")));
    };
    Ok(Device {
        viewport: Viewport {
            width: *width,
            height: *height,
            scale: *scale,
            mobile: !matches!(system, System::Windows),
        },
        user_agent: user_agent(system),
    })
}

fn user_agent(system: &System) -> UserAgent {
    let text = match system {
        System::IPhone => format!("(iPhone; CPU iPhone OS 18_5 like Mac OS X) {SAFARI}"),
        System::IPad => format!("(iPad; CPU OS 18_5 like Mac OS X) {SAFARI}"),
        System::AndroidPhone { .. } => format!("(Linux; Android 10; K) {CHROME} Mobile Safari/537.36"),
        System::AndroidTablet { .. } => format!("(Linux; Android 10; K) {CHROME} Safari/537.36"),
        System::Windows => format!("(Windows NT 10.0; Win64; x64) {CHROME} Safari/537.36"),
    };
    let mut agent = UserAgent::new(format!("Mozilla/5.0 {text}"));
    if let System::AndroidPhone { model } | System::AndroidTablet { model } = system {
        agent.model = Some((*model).to_owned());
        agent.android_version = Some("14".into());
    }
    agent
}
