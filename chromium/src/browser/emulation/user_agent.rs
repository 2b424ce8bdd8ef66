//! What a browser with a given user agent would say of itself in client hints and in `navigator.platform`.

use serde::Serialize;
use serde_json::{Value, json};

/// Earlier versions of Chromium sent no client hints.
const FIRST_WITH_HINTS: usize = 89;
/// The browsers that are built on Chromium, by their mark in a user agent. One without a mark is Google Chrome.
const BRANDS: [(&str, &str); 6] = [
    ("Edg/", "Microsoft Edge"),
    ("EdgA/", "Microsoft Edge"),
    ("OPR/", "Opera"),
    ("SamsungBrowser/", "Samsung Internet"),
    ("HeadlessChrome/", "HeadlessChrome"),
    ("Chrome/", "Google Chrome"),
];

#[derive(Clone, Debug, PartialEq)]
pub struct UserAgent {
    pub text: String,
    /// Chrome on Android writes "Android 10; K" whatever it runs on, and tells the truth only in client hints.
    pub android_version: Option<String>,
    pub model: Option<String>,
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Hints {
    brands: Vec<Brand>,
    full_version_list: Vec<Brand>,
    full_version: String,
    platform: &'static str,
    platform_version: String,
    architecture: &'static str,
    bitness: &'static str,
    model: String,
    mobile: bool,
    wow64: bool,
    form_factors: [&'static str; 1],
}

#[derive(Clone, Debug, Serialize)]
struct Brand {
    brand: String,
    version: String,
}

impl UserAgent {
    pub fn new(text: String) -> Self {
        Self {
            text,
            android_version: None,
            model: None,
        }
    }

    /// The parameters of `Network.setUserAgentOverride`. Without metadata, the browser sends no hints.
    pub(super) fn override_params(&self) -> Value {
        let mut params = json!({ "userAgent": self.text });
        if let Some(platform) = self.navigator_platform() {
            params["platform"] = json!(platform);
        }
        if let Some(hints) = self.hints() {
            params["userAgentMetadata"] = json!(hints);
        }
        params
    }

    pub(super) fn has_client_hints(&self) -> bool {
        self.hints().is_some()
    }

    /// `None` if the user agent names no system.
    pub(super) fn navigator_platform(&self) -> Option<&'static str> {
        const PLATFORMS: [(&str, &str); 9] = [
            ("iPad", "iPad"),
            ("iPhone", "iPhone"),
            ("Android", "Linux armv81"),
            ("Windows", "Win32"),
            ("Macintosh", "MacIntel"),
            ("aarch64", "Linux aarch64"),
            ("i686", "Linux i686"),
            ("CrOS", "Linux x86_64"),
            ("Linux", "Linux x86_64"),
        ];
        let found = PLATFORMS.iter().find(|(mark, _)| self.text.contains(mark));
        found.map(|(_, platform)| *platform)
    }

    /// What a header should be instead of `sent`, or `None` if it should not be sent.
    pub(super) fn corrected_header(&self, name: &str, sent: String) -> Option<String> {
        let name = name.to_ascii_lowercase();
        let Some(hint) = name.strip_prefix("sec-ch-ua") else {
            return Some(sent);
        };
        let hints = self.hints()?;
        let quoted = |text: &str| json!(text).to_string();
        let flag = |is_set: bool| format!("?{}", u8::from(is_set));
        let list = |brands: &[Brand]| {
            let item = |brand: &Brand| format!("{};v={}", quoted(&brand.brand), quoted(&brand.version));
            brands.iter().map(item).collect::<Vec<_>>().join(", ")
        };
        Some(match hint {
            "" => list(&hints.brands),
            "-full-version-list" => list(&hints.full_version_list),
            "-full-version" => quoted(&hints.full_version),
            "-platform" => quoted(hints.platform),
            "-platform-version" => quoted(&hints.platform_version),
            "-arch" => quoted(hints.architecture),
            "-bitness" => quoted(hints.bitness),
            "-model" => quoted(&hints.model),
            "-mobile" => flag(hints.mobile),
            "-wow64" => flag(hints.wow64),
            "-form-factors" => quoted(hints.form_factors[0]),
            _ => return None,
        })
    }

    fn hints(&self) -> Option<Hints> {
        let chromium_version = self.version_after("Chrome/")?;
        let major: usize = major_of(&chromium_version).parse().ok()?;
        if major < FIRST_WITH_HINTS {
            return None;
        }
        let product = BRANDS.iter().find_map(|(mark, name)| {
            Some(Brand {
                brand: (*name).to_owned(),
                version: self.version_after(mark)?,
            })
        })?;
        let mut hints = self.system_hints();
        hints.full_version = product.version.clone();
        hints.full_version_list = brand_list(major, chromium_version, product);
        for full in &hints.full_version_list {
            hints.brands.push(Brand {
                brand: full.brand.clone(),
                version: major_of(&full.version).to_owned(),
            });
        }
        Some(hints)
    }

    fn system_hints(&self) -> Hints {
        let has = |mark: &str| self.text.contains(mark);
        let three_parts = |version: Option<String>| {
            let Some(version) = version else { return String::new() };
            let parts: Vec<_> = version.split('.').chain(["0", "0"]).take(3).collect();
            parts.join(".")
        };
        if has("Android") {
            let mobile = has("Mobile");
            return Hints {
                platform: "Android",
                platform_version: three_parts(self.android_version.clone().or(self.version_after("Android "))),
                model: self.model.clone().or(self.written_model()).unwrap_or_default(),
                mobile,
                form_factors: [if mobile { "Mobile" } else { "Tablet" }],
                ..Hints::default()
            };
        }
        let (platform, version) = if has("Windows") {
            ("Windows", self.version_after("Windows NT "))
        } else if has("Macintosh") {
            ("macOS", self.version_after("Mac OS X "))
        } else if has("CrOS") {
            ("Chrome OS", self.version_after("CrOS x86_64 "))
        } else if has("Linux") {
            ("Linux", None)
        } else {
            ("Unknown", None)
        };
        Hints {
            platform,
            platform_version: three_parts(version),
            architecture: if has("aarch64") || has("ARM") { "arm" } else { "x86" },
            bitness: if has("i686") { "32" } else { "64" },
            wow64: has("WOW64"),
            form_factors: ["Desktop"],
            ..Hints::default()
        }
    }

    /// The "Pixel 7" of "(Linux; Android 14; Pixel 7 Build/UP1A)".
    fn written_model(&self) -> Option<String> {
        let (_, system) = self.text.split_once("Android")?;
        let system = system.split(") AppleWebKit").next()?;
        let model = system.split("; ").nth(1)?.split(" Build/").next()?;
        Some(model.to_owned())
    }

    fn version_after(&self, mark: &str) -> Option<String> {
        let (_, rest) = self.text.split_once(mark)?;
        let version = rest
            .split(|c: char| !c.is_ascii_digit() && c != '.' && c != '_')
            .next()?;
        (!version.is_empty()).then(|| version.replace('_', "."))
    }
}

fn major_of(version: &str) -> &str {
    version.split('.').next().unwrap_or_default()
}

/// Chromium adds a made-up brand so that servers cannot rely on the list. Its spelling, its version and the list's order
/// all follow from the major version.
fn brand_list(major: usize, chromium_version: String, product: Brand) -> Vec<Brand> {
    const MARKS: [char; 11] = [' ', '(', ':', '-', '.', '/', ')', ';', '=', '?', '_'];
    const VERSIONS: [u32; 3] = [8, 99, 24];
    const PLACES: [[usize; 3]; 6] = [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]];
    let first_mark = major % MARKS.len();
    let second_mark = (first_mark + 1) % MARKS.len();
    let made_up = Brand {
        brand: format!("Not{}A{}Brand", MARKS[first_mark], MARKS[second_mark]),
        version: format!("{}.0.0.0", VERSIONS[major % VERSIONS.len()]),
    };
    let chromium = Brand {
        brand: "Chromium".into(),
        version: chromium_version,
    };
    let places = PLACES[major % PLACES.len()];
    let mut placed: Vec<_> = places.into_iter().zip([made_up, chromium, product]).collect();
    placed.sort_by_key(|(place, _)| *place);
    placed.into_iter().map(|(_, brand)| brand).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn header(system: &str, products: &str, name: &str) -> Option<String> {
        let text = format!("Mozilla/5.0 ({system}) AppleWebKit/537.36 (KHTML, like Gecko) {products}");
        UserAgent::new(text).corrected_header(name, "as sent".into())
    }

    #[test]
    fn brands_are_those_of_the_real_browsers() {
        let brands = |products| header("Windows NT 10.0; Win64; x64", products, "Sec-CH-UA");
        assert_eq!(
            brands("Chrome/120.0.0.0 Safari/537.36").unwrap(),
            r#""Not_A Brand";v="8", "Chromium";v="120", "Google Chrome";v="120""#
        );
        assert_eq!(
            brands("Chrome/131.0.0.0 Safari/537.36 Edg/131.0.2903.86").unwrap(),
            r#""Microsoft Edge";v="131", "Chromium";v="131", "Not_A Brand";v="24""#
        );
        for without in [
            "Version/17.0 Safari/605.1",
            "CriOS/131.0 Mobile",
            "Firefox/133.0",
            "Chrome/70.0",
            "Chrome/x",
        ] {
            assert_eq!(brands(without), None, "{without}");
        }
    }

    #[test]
    fn the_system_is_read_from_the_brackets() {
        let mac = "Macintosh; Intel Mac OS X 10_15_7";
        let phone = "Linux; Android 13; moto g (5) Build/T1; wv";
        for (system, name, value) in [
            (mac, "sec-ch-ua-platform", r#""macOS""#),
            (mac, "sec-ch-ua-platform-version", r#""10.15.7""#),
            (mac, "accept", "as sent"),
            ("Linux; Android 14; Pixel 7 Build/U", "sec-ch-ua-model", r#""Pixel 7""#),
            (phone, "sec-ch-ua-model", r#""moto g (5)""#),
            (phone, "sec-ch-ua-platform-version", r#""13.0.0""#),
            (phone, "sec-ch-ua-mobile", "?1"),
        ] {
            assert_eq!(header(system, "Chrome/120.0.0.0 Mobile", name).unwrap(), value);
        }
    }
}
