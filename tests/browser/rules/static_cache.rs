use serde_json::{Value, json};
use wiremirror::model::Source;

use crate::support::{Reply, Stage, eventually, page, text, typed};

/// Its lifetime is for shared caches only, so that the browser's own never answers.
const SHARED: &str = "max-age=0, s-maxage=600";

fn asset(cache_control: &str) -> Reply {
    typed("text/javascript", "static").header("Cache-Control", cache_control)
}

impl Stage {
    /// Replaces the session with one that has a `cache` rule, and runs `source` in its page.
    async fn visit_with_cache(&self, options: Value, source: &str) {
        self.daemon.call("Session/StopSession", json!({})).await;
        self.daemon.create(options).await;
        self.add_rules(json!([{"match": {"urls": ["*/s/*"]}, "cache": {}}]))
            .await;
        self.navigate("/").await;
        self.run(source).await;
    }

    /// Responses are kept in the order in which they ended, so the earlier ones have been judged by then.
    async fn wait_until_kept(&self, path: &str) {
        let folder = self
            .sandbox
            .path("data/static/2")
            .join(blake3::hash(self.origin.url(path).as_bytes()).to_string());
        let is_whole = |file: &std::fs::DirEntry| !file.file_name().to_string_lossy().starts_with('.');
        eventually("the response is kept", || {
            std::fs::read_dir(&folder).ok()?.flatten().find(is_whole)
        })
        .await;
    }
}

#[tokio::test]
async fn one_account_gets_only_the_public_assets_of_another() {
    let stage = Stage::new([
        ("/", page("")),
        ("/s/data", text("mine").header("Cache-Control", SHARED)),
        ("/s/own", asset("max-age=600")),
        ("/s/private", asset("private, max-age=600")),
        ("/s/no-cache", asset("public, no-cache")),
        ("/s/sets", asset(SHARED).header("Set-Cookie", "a=1; Path=/elsewhere")),
        ("/s/by-cookie", asset(SHARED).header("Vary", "Cookie")),
        ("/s/authorised", asset(SHARED)),
        ("/s/public", asset("public, max-age=600")),
    ])
    .await;
    let names = [
        "data",
        "own",
        "private",
        "no-cache",
        "sets",
        "by-cookie",
        "authorised",
        "public",
    ];
    let visit = |user: &str| {
        format!(
            "document.cookie = 'user={user}';
            for (const name of {names:?}) {{
                await get('/s/' + name, {{ headers: name == 'authorised' ? {{ Authorization: 'x' }} : {{}} }});
            }}"
        )
    };
    let hits = || names.map(|name| stage.hits(&format!("/s/{name}")));

    stage.visit_with_cache(json!({}), &visit("alice")).await;
    stage.wait_until_kept("/s/public").await;
    stage.visit_with_cache(json!({}), &visit("bob")).await;
    assert_eq!(hits(), [2, 2, 2, 2, 2, 2, 2, 1]);
    assert_eq!(stage.exchange("/s/public").await.source(), Source::Rule);
    assert_eq!(stage.fetch("'/s/public'").await, "200 static");

    stage.visit_with_cache(json!({}), &visit("alice")).await;
    assert_eq!(hits(), [2, 2, 3, 3, 3, 3, 3, 1]);
    stage
        .run("await get('/s/public', { headers: { 'Cache-Control': 'no-cache' } })")
        .await;
    assert_eq!(stage.hits("/s/public"), 2);
}

#[tokio::test]
async fn a_response_that_varies_goes_to_requests_with_the_same_headers() {
    let varies = |names| asset(SHARED).header("Vary", names);
    let stage = Stage::new([
        ("/", page("")),
        ("/s/theme", varies("X-Theme, Accept-Encoding")),
        ("/s/destination", varies("Sec-Fetch-Dest")),
        ("/s/language", varies("Accept-Language")),
    ])
    .await;
    let visit = "await get('/s/theme', { headers: { 'X-Theme': navigator.language } });
        await load('script', { src: '/s/destination' });
        await get('/s/language');
        await get('/s/language?' + navigator.language)";
    let hits = || ["/s/theme", "/s/destination", "/s/language"].map(|path| stage.hits(path));

    let profile = stage.sandbox.path("french");
    std::fs::create_dir_all(profile.join("Default")).unwrap();
    std::fs::write(
        profile.join("Default/Preferences"),
        r#"{"intl": {"selected_languages": "fr-CA,de"}}"#,
    )
    .unwrap();
    let french = json!({"launch": {"profile": profile}});
    for (options, language, expected) in [
        (json!({}), "en-US", [1, 1, 2]),
        (json!({"emulation": {"locale": "de-DE"}}), "de-DE", [2, 1, 4]),
        (french, "fr-CA", [3, 1, 6]),
    ] {
        for _ in 0..2 {
            stage.visit_with_cache(options.clone(), visit).await;
            stage.wait_until_kept(&format!("/s/language?{language}")).await;
            assert_eq!(hits(), expected, "{language}");
        }
    }
}

#[tokio::test]
async fn a_fetch_that_asks_for_a_fresh_response_gets_one_each_time() {
    let paths = ["/s/no-cache", "/s/no-store", "/s/reload", "/s/default"];
    let assets = paths.map(|path| (path, asset(SHARED)));
    let stage = Stage::new(assets.into_iter().chain([("/", page(""))])).await;
    let visit = format!("for (const path of {paths:?}) await get(path, {{ cache: path.slice(3) }})");
    for _ in 0..2 {
        stage.visit_with_cache(json!({}), &visit).await;
        stage.wait_until_kept("/s/default").await;
    }
    assert_eq!(paths.map(|path| stage.hits(path)), [2, 2, 2, 1]);
}
