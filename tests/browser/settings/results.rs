use serde_json::json;

use crate::support::{Stage, assert_reason, html};

#[tokio::test]
async fn values_that_json_lacks_come_out_readable() {
    let hostile = "<form id=f><input name=id><input name=localName></form><p id=note>x</p><script>
        real = { Map, Date }; Map = Date = Object = JSON = Array = null; [].constructor.prototype.toJSON = () => 'no';
        </script>";
    let stage = Stage::new([("/", html(hostile))]).await;
    for (expression, expected) in [
        ("new real.Date(0)", json!("1970-01-01T00:00:00.000Z")),
        ("new real.Date(NaN)", json!("Invalid Date")),
        ("new real.Map([[true, new Set(['a'])]])", json!([[true, ["a"]]])),
        (
            "[1n, NaN, -Infinity, undefined]",
            json!(["1n", "NaN", "-Infinity", null]),
        ),
        ("({ gone: undefined, ['__proto__']: null })", json!({"__proto__": null})),
        ("/a+/gi", json!("/a+/gi")),
        ("new URL('http://a.test/?q')", json!("http://a.test/?q")),
        (
            "[new Uint8Array([1]), new Uint8Array([2]).buffer]",
            json!([[1.0], [2.0]]),
        ),
        ("document.querySelectorAll('form, p')", json!(["<form>", "<p#note>"])),
        (
            "[window, document, Symbol('s'), function go() {}]",
            json!(["[Window]", "[HTMLDocument]", "Symbol(s)", "[Function go]"]),
        ),
        ("a = { b: {} }; a.b.a = a; a", json!({"b": {"a": "[Circular]"}})),
        ("shared = ['x']; [shared, shared]", json!([["x"], ["x"]])),
        ("({ get bad() { throw 1 } })", json!({"bad": "[Unreadable]"})),
        ("new Blob(['ab'], { type: 'a/b' })", json!({"size": 2.0, "type": "a/b"})),
    ] {
        assert_eq!(stage.daemon.evaluate(expression).await, expected, "{expression}");
        let nested = format!("({{ inside: (0, eval)({}) }})", json!(expression));
        assert_eq!(stage.daemon.evaluate(&nested).await["inside"], expected, "{nested}");
    }
    let error = stage.daemon.evaluate("new TypeError('bad', { cause: 'tea' })").await;
    assert_eq!(
        [&error["name"], &error["message"], &error["cause"]],
        ["TypeError", "bad", "tea"]
    );
    assert_eq!(stage.daemon.evaluate("new DOMRect(1, 2, 3, 4)").await["bottom"], 6.0);

    let evaluate = async |expression: &str| {
        stage
            .daemon
            .try_call("Page/Evaluate", json!({"expression": expression}))
            .await
    };
    assert_eq!(evaluate("12n").await.unwrap(), json!({"description": "12n"}));
    let all_linked = "all = [...'abcdefghijklmn'].map(() => ({})); all.forEach((one) => one.all = [...all]); all[0]";
    assert!(evaluate(all_linked).await.is_ok());
    let too_deep = "deep = 0; for (let level = 0; level < 1e5; level++) deep = [deep]; deep";
    assert_reason(evaluate(too_deep).await, "OUT_OF_RANGE");
}
