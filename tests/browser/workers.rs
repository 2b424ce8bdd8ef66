//! Dedicated, shared and service workers.

use wiremirror::model::{Side, Source};

use crate::redirects::assert_chain;
use crate::support::{Recording, page, record, redirect, script, typed};

fn worker_type(recording: &Recording, target: &str) -> String {
    recording.one(target).requester.clone().unwrap().worker_type
}

#[tokio::test]
async fn dedicated_nested_module_and_shared_workers() {
    let recording = record([
        (
            "/",
            page(
                "const worker = new Worker('/outer.js'); await message(worker); worker.terminate();
                await message(new Worker('/module.js', { type: 'module' }));
                const { port } = new SharedWorker('/shared.js'); port.start(); await message(port); await done()",
            ),
        ),
        (
            "/outer.js",
            script(
                "importScripts('/library.js');
                post('/from-outer', 'work').then(() => message(new Worker('/nested.js'))).then(() => postMessage(''))",
            ),
        ),
        ("/nested.js", script("get('/from-nested').then(() => postMessage(''))")),
        (
            "/module.js",
            script("import '/imported.js'; await get('/from-module'); postMessage('')"),
        ),
        (
            "/shared.js",
            script("onconnect = ({ ports }) => post('/from-shared', 'a').then(() => ports[0].postMessage(''))"),
        ),
        ("/library.js", typed("text/javascript", "// library")),
        ("/imported.js", typed("text/javascript", "export {}")),
    ])
    .await;

    recording.assert_exact();
    let types =
        ["/", "/from-outer", "/from-nested", "/from-module", "/from-shared"].map(|t| worker_type(&recording, t));
    assert_eq!(types, ["", "worker", "worker", "worker", "shared_worker"]);
    let [page, outer, nested] =
        ["/", "/from-outer", "/from-nested"].map(|t| recording.one(t).requester.clone().unwrap());
    assert_ne!(outer.worker_id, nested.worker_id);
    assert_eq!([&outer.page_id, &nested.page_id], [&page.page_id; 2]);
}

#[tokio::test]
async fn redirected_worker_scripts() {
    let recording = record([
        (
            "/",
            page(
                "await message(new Worker('/old.js'));
                const { port } = new SharedWorker('/old-shared.js'); port.start(); await message(port); await done()",
            ),
        ),
        ("/old.js", redirect(301, "/older.js")),
        ("/older.js", redirect(302, "/new.js")),
        ("/new.js", script("postMessage('')")),
        ("/old-shared.js", redirect(307, "/new-shared.js")),
        (
            "/new-shared.js",
            script("onconnect = ({ ports }) => ports[0].postMessage('')"),
        ),
    ])
    .await;

    recording.assert_exact();
    assert_chain(&["/old.js", "/older.js", "/new.js"].map(|hop| recording.one(hop)));
    assert_chain(&["/old-shared.js", "/new-shared.js"].map(|hop| recording.one(hop)));
}

const INSTALL: &str = "navigator.serviceWorker.register('/service.js');
    await event(navigator.serviceWorker, 'controllerchange');";

#[tokio::test]
async fn a_service_worker_answers_passes_through_or_stands_aside() {
    let requests = "await get('/invented'); await get('/stored'); await post('/passed', 'on'); await get('/ignored');";
    let recording = record([
        ("/", page(&format!("{INSTALL} {requests} await done()"))),
        (
            "/service.js",
            script(
                "importScripts('/library.js');
                oninstall = (e) => e.waitUntil(caches.open('v1').then((cache) => cache.add('/installed')));
                onactivate = (e) => e.waitUntil(clients.claim());
                onfetch = (e) => {
                    if (e.request.url.endsWith('/invented')) e.respondWith(new Response('made up'));
                    if (e.request.url.endsWith('/stored')) e.respondWith(caches.match('/installed'));
                    if (e.request.url.endsWith('/passed')) e.respondWith(fetch(e.request));
                }",
            ),
        ),
        ("/library.js", typed("text/javascript", "// library")),
    ])
    .await;

    recording.assert_exact();
    let [invented, stored, ignored] = ["/invented", "/stored", "/ignored"].map(|target| recording.one(target));
    assert_eq!(
        [invented, stored, ignored].map(|x| x.source()),
        [Source::ServiceWorker, Source::ServiceWorker, Source::Network]
    );
    assert_eq!(recording.body(invented, Side::Response), b"made up");
    assert_eq!(
        recording.body(stored, Side::Response),
        recording.rows("/installed")[0].response_bytes()
    );
    assert_eq!(worker_type(&recording, "/installed"), "service_worker");
    let mut passed = recording
        .exactly::<2>("/passed")
        .map(|x| (x.source(), &*x.requester.as_ref().unwrap().worker_type));
    passed.sort();
    assert_eq!(
        passed,
        [(Source::Network, "service_worker"), (Source::ServiceWorker, "")]
    );
}

#[tokio::test]
async fn a_service_worker_preloads_a_navigation() {
    let recording = record([
        ("/", page(&format!("{INSTALL} location = '/preloaded'"))),
        (
            "/service.js",
            script(
                "onactivate = (e) => e.waitUntil(registration.navigationPreload.enable().then(() => clients.claim()));
                onfetch = (e) => { if (e.request.mode == 'navigate') e.respondWith(e.preloadResponse) }",
            ),
        ),
        ("/preloaded", page("await done()")),
    ])
    .await;

    recording.assert_exact();
    assert_eq!(
        recording.rows("/preloaded")[0].header(Side::Request, "Service-Worker-Navigation-Preload"),
        Some("true")
    );
    let mut sources = recording.exactly::<2>("/preloaded").map(|exchange| exchange.source());
    sources.sort();
    assert_eq!(sources, [Source::Network, Source::ServiceWorker]);
}
