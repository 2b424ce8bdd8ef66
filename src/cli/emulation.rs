//! The options that say which device, language and place pages believe they are in.

use proto::v1;
use proto::v1::emulation::{Geolocation, Viewport};

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "What pages see")]
pub(super) struct Args {
    /// A viewport, user agent and touch screen by name, such as "Pixel 7" or "iPhone 15"; an unknown name lists them
    #[arg(long, value_name = "NAME")]
    device: Option<String>,
    /// Such as 1280x720, or 1280x720@2 with a pixel ratio
    #[arg(long, value_name = "WxH", value_parser = viewport)]
    viewport: Option<Viewport>,
    /// Have a touch screen
    #[arg(long)]
    touch: bool,
    /// Client hints and navigator.platform follow it
    #[arg(long, value_name = "TEXT")]
    user_agent: Option<String>,
    /// Such as de-DE
    #[arg(long, value_name = "TAG")]
    locale: Option<String>,
    /// Such as Europe/Berlin
    #[arg(long, alias = "timezone", value_name = "ZONE")]
    time_zone: Option<String>,
    /// What prefers-color-scheme matches
    #[arg(long, alias = "colour-scheme", value_enum, ignore_case = true, value_name = "SCHEME")]
    color_scheme: Option<ColorScheme>,
    /// Such as 52.52,13.40; a third number is the accuracy in metres. Pages may read it without asking
    #[arg(long, value_name = "LAT,LON", value_parser = geolocation, allow_hyphen_values = true)]
    geolocation: Option<Geolocation>,
    /// Grant this to every site, such as notifications or clipboard-read
    #[arg(long, alias = "permissions", value_name = "NAME", value_delimiter = ',')]
    permission: Vec<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ColorScheme {
    Light,
    Dark,
}

impl Args {
    pub(super) fn message(self) -> v1::Emulation {
        let color_scheme = match self.color_scheme {
            None => v1::emulation::ColorScheme::Unspecified,
            Some(ColorScheme::Light) => v1::emulation::ColorScheme::Light,
            Some(ColorScheme::Dark) => v1::emulation::ColorScheme::Dark,
        };
        v1::Emulation {
            device: self.device.unwrap_or_default(),
            viewport: self.viewport,
            touch: self.touch.then_some(true),
            user_agent: self.user_agent.unwrap_or_default(),
            locale: self.locale.unwrap_or_default(),
            time_zone: self.time_zone.unwrap_or_default(),
            color_scheme: color_scheme.into(),
            geolocation: self.geolocation,
            permissions: self.permission,
        }
    }
}

fn viewport(text: &str) -> Result<Viewport, &'static str> {
    const FORM: &str = "write it as 1280x720 or 1280x720@2";
    let (size, scale) = text.split_once('@').unwrap_or((text, "0"));
    let (width, height) = size.split_once(['x', 'X', '×', ',']).ok_or(FORM)?;
    Ok(Viewport {
        width: width.trim().parse().or(Err(FORM))?,
        height: height.trim().parse().or(Err(FORM))?,
        device_scale_factor: scale.trim().parse().or(Err(FORM))?,
        mobile: false,
    })
}

fn geolocation(text: &str) -> Result<Geolocation, &'static str> {
    const FORM: &str = "write it as LATITUDE,LONGITUDE in degrees, such as 52.52,13.40";
    let numbers: Result<Vec<f64>, _> = text.split(',').map(|number| number.trim().parse()).collect();
    let (latitude, longitude, accuracy) = match numbers.or(Err(FORM))?[..] {
        [latitude, longitude] => (latitude, longitude, None),
        [latitude, longitude, accuracy] => (latitude, longitude, Some(accuracy)),
        _ => return Err(FORM),
    };
    Ok(Geolocation {
        latitude,
        longitude,
        accuracy,
    })
}
