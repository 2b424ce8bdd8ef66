//! Most tests rest on `assert_exact`, so this shows that it fails on a recording that is wrong.

use std::panic::{AssertUnwindSafe, catch_unwind};

use wiremirror::model::{Exchange, Headers, body, headers};

use crate::support::{page, record};

fn request_headers(exchange: &mut Exchange) -> &mut Headers {
    exchange.request.as_mut().unwrap().headers.as_mut().unwrap()
}

#[tokio::test]
async fn assert_exact_names_each_kind_of_fault() {
    let script = "await post('/first', 'one'); await post('/second', 'two'); await done()";
    let mut recording = record([("/", page(script))]).await;
    recording.assert_exact();
    let truth = recording.exchanges.clone();
    let first_id = recording.one("/first").id;
    let second_id = recording.one("/second").id;
    let first = truth.iter().position(|exchange| exchange.id == first_id).unwrap();

    let mut assert_fault = |expected: &str, spoil: &dyn Fn(&mut Vec<Exchange>)| {
        recording.exchanges = truth.clone();
        spoil(&mut recording.exchanges);
        let failure = catch_unwind(AssertUnwindSafe(|| recording.assert_exact())).expect_err(expected);
        let message = failure.downcast_ref::<String>().unwrap();
        assert!(message.contains(expected), "{expected:?} is not in: {message}");
    };
    assert_fault("recorded 0 times", &|all| drop(all.remove(first)));
    assert_fault("recorded 2 times", &|all| all.push(all[first].clone()));
    assert_fault("never ended", &|all| all[first].in_flight = true);
    assert_fault("but recorded as", &|all| {
        all[first].response.as_mut().unwrap().status = 418
    });
    assert_fault("is not in the ledger", &|all| {
        let mut phantom = all[first].clone();
        phantom.response.as_mut().unwrap().headers = None;
        all.push(phantom);
    });
    assert_fault("Request headers differ", &|all| {
        request_headers(&mut all[first]).entries.swap(0, 1);
    });
    assert_fault("Request headers are Provisional", &|all| {
        request_headers(&mut all[first]).set_state(headers::State::Provisional);
    });
    assert_fault("Request body is absent", &|all| {
        all[first].request.as_mut().unwrap().body = None
    });
    assert_fault("but 3 were sent", &|all| {
        let request = all[first].request.as_mut().unwrap();
        request.body.as_mut().unwrap().set_state(body::State::Partial);
    });
    // Bodies are read by id, so this gives the first request the bytes of the second.
    assert_fault("Request body differs at byte 0", &|all| all[first].id = second_id);
}
