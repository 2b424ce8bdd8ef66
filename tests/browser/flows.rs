//! `wiremirror run`.

use serde_json::{Value, json};

use crate::support::{Origin, Sandbox, html, typed};

const PASSWORD: &str = "p@ss word&\"1";
/// The page works the code out by itself, from the key of RFC 6238.
const SECOND_FACTOR: &str = "<form><input id=code></form><script>
    document.forms[0].onsubmit = async (event) => {
        event.preventDefault();
        const key = await crypto.subtle.importKey('raw', new TextEncoder().encode('12345678901234567890'), { name: 'HMAC', hash: 'SHA-1' }, false, ['sign']);
        for (const age of [0, 1]) {
            const time = new DataView(new ArrayBuffer(8)); time.setUint32(4, Math.floor(Date.now() / 30000) - age);
            const tag = new DataView(await crypto.subtle.sign('HMAC', key, time));
            if (tag.getUint32(tag.getUint8(19) & 15) % 2 ** 31 % 1e6 === Number(code.value)) location = '/welcome';
        }
    }</script>";

async fn run(after_password: &str, steps: &str) -> (Sandbox, bool, Value) {
    let login = format!(
        "<form action={after_password}><input id=user><input name=p type=password oninput=sessionStorage.p=value><button>In</button></form>"
    );
    let shop = "<title>Shop</title><a href=/a>Assam</a><a href=/b>Oolong</a><button onclick=\"fetch('/api')\">More</button><p id=echo></p><script>echo.append(sessionStorage.p)</script>";
    let routes = [
        ("/login", html(&login)),
        ("/code", html(SECOND_FACTOR)),
        ("/welcome", html("Hello")),
        ("/shop", html(shop)),
        ("/api", typed("application/json", r#"{"items":[{"price":3}]}"#)),
    ];
    let (sandbox, origin) = (Sandbox::new().await, Origin::serve(routes).await);
    let flow = format!(
        "url: {}\nhtml: true\nlogin: {{url: '{}', userField: '#user', user: ann, passwordField: '[name=p]', password: '${{PASSWORD}}', submit: button, codeField: '#code', totpSecret: '${{TOTP}}', success: text=Hello}}\nsteps:\n{steps}",
        origin.url("/shop"),
        origin.url("/login")
    );
    std::fs::write(sandbox.path("flow.yaml"), flow).unwrap();
    let mut command = sandbox.wiremirror(&["run", "flow.yaml"]);
    let output = command
        .env("PASSWORD", PASSWORD)
        .env("TOTP", "GEZDGNBVGY3TQOJQGEZDGNBVGY3TQOJQ")
        .output();
    let output = crate::support::patiently(output).await.unwrap().unwrap();
    let printed = String::from_utf8([output.stdout.clone(), output.stderr].concat()).unwrap();
    assert!(!printed.contains("ss word") && !printed.contains("GEZD"), "{printed}");
    (
        sandbox,
        output.status.success(),
        serde_json::from_slice(&output.stdout).expect(&printed),
    )
}

#[tokio::test]
async fn logs_in_with_a_code_and_extracts_from_dom_and_json() {
    let steps = "- click: text=More\n- extract: {name: price, response: '*/api', field: items.0.price}\n- extract: {name: first, from: a}\n- extract: {name: links, from: a, attribute: href, all: true}\n- extract: {name: echo, from: '#echo'}";
    let (_sandbox, ok, result) = run("/code", steps).await;
    assert_eq!(
        result["values"],
        json!({"price": 3, "first": "Assam", "links": ["/a", "/b"], "echo": "REDACTED"}),
        "{result}"
    );
    assert_eq!(result["redacted"], json!(["values.echo", "html"]));
    assert!(ok && result["title"] == "Shop" && result["html"].as_str().unwrap().contains("Oolong"));
}

#[tokio::test]
async fn a_failure_names_its_step_and_leaves_a_screenshot_and_no_browser() {
    let (sandbox, ok, result) = run("/welcome", "- sleep: 0s\n- fill: {target: text=Assam, text: x}").await;
    assert_eq!(
        (ok, &result["error"]["step"], &result["error"]["cause"]),
        (false, &json!("steps[1]"), &json!("<a> \"Assam\" takes no text"))
    );
    assert!(
        std::fs::read(sandbox.path(result["error"]["screenshot"].as_str().unwrap()))
            .unwrap()
            .starts_with(b"\x89PNG")
    );
    assert_eq!(sandbox.temporary_files(), Vec::<std::path::PathBuf>::new());
}

#[tokio::test]
async fn data_that_holds_a_credential_fails_the_flow() {
    let (_sandbox, ok, result) = run("/welcome", "- extract: {name: page, from: body}").await;
    assert!(!ok && result["ok"] == false, "{result}");
    assert_eq!(
        [&result["values"]["page"], &result["error"]["step"]],
        ["REDACTED", "values.page"]
    );
}

#[tokio::test]
async fn names_and_plain_variables_stay_in_data() {
    let page = html(
        "<input id=user><input id=p type=password oninput=echo.append(value)><p id=echo></p><a href=/admin/shop/a1b2c3d4/oolong>admin</a>",
    );
    let origin = Origin::serve([("/admin", page)]).await;
    let sandbox = Sandbox::new().await;
    let flow = format!(
        "variables: {{ORDER: '${{NUMBER}}', TEA: assam}}\nurl: {}${{U}}\nsteps:
- fill: {{target: '#user', text: '${{U}}'}}
- fill: {{target: '#p', text: '${{P}}'}}
- extract: {{name: echo, from: '#echo'}}
- extract: {{name: link, from: 'a[href$=\"${{ORDER}}/${{TEA}}\"]', attribute: href}}",
        origin.url("/")
    );
    std::fs::write(sandbox.path("flow.yaml"), flow).unwrap();
    let mut command = sandbox.wiremirror(&["run", "flow.yaml", "--var", "TEA=oolong"]);
    let output = crate::support::patiently(
        command
            .env("U", "admin")
            .env("P", "sesame")
            .env("NUMBER", "a1b2c3d4")
            .output(),
    )
    .await;
    let result: Value = serde_json::from_slice(&output.unwrap().unwrap().stdout).unwrap();
    assert_eq!(result["values"]["link"], "/admin/shop/a1b2c3d4/oolong", "{result}");
    assert_eq!(result["finalUrl"], origin.url("/admin"));
    assert_eq!(
        (&result["ok"], &result["redacted"]),
        (&json!(true), &json!(["values.echo"]))
    );
}

#[tokio::test]
async fn mistakes_are_reported_before_a_browser_starts() {
    let sandbox = Sandbox::new().await;
    for (step, complaint) in [
        ("clik: a", "line 3"),
        ("sleep: [1]", "line 3"),
        ("click: #go", "must be quoted"),
        ("click: ${UNSET_NAME}", "$UNSET_NAME is not set"),
    ] {
        std::fs::write(
            sandbox.path("flow.yaml"),
            format!("url: http://a.localhost/\nsteps:\n- {step}\n"),
        )
        .unwrap();
        let outcome = sandbox.run(&["run", "flow.yaml", "--browser", "/nonexistent"]).await;
        assert!(
            !outcome.status.success() && outcome.stderr.contains(complaint),
            "{step}: {}",
            outcome.stderr
        );
    }
}
