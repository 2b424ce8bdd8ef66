//! The messages of `record.proto`, with accessors that look through their optional parts.

include!(concat!(env!("OUT_DIR"), "/model/wiremirror.v1.rs"));

/// One half of an exchange.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Side {
    Request,
    Response,
}

impl Side {
    pub const BOTH: [Self; 2] = [Self::Request, Self::Response];
}

impl Event {
    /// The exchange that this event carries, in whichever phase.
    pub fn exchange(&self) -> Option<&Exchange> {
        match self.kind.as_ref()? {
            event::Kind::Pending(x) | event::Kind::Completed(x) | event::Kind::Amended(x) => Some(x),
            _ => None,
        }
    }

    pub fn exchange_mut(&mut self) -> Option<&mut Exchange> {
        match self.kind.as_mut()? {
            event::Kind::Pending(x) | event::Kind::Completed(x) | event::Kind::Amended(x) => Some(x),
            _ => None,
        }
    }
}

impl Exchange {
    pub fn method(&self) -> &str {
        self.request.as_ref().map_or("", |request| &request.method)
    }

    pub fn url(&self) -> &str {
        self.request.as_ref().map_or("", |request| &request.url)
    }

    /// 0 if no response arrived.
    pub fn status(&self) -> u32 {
        self.response.as_ref().map_or(0, |response| response.status)
    }

    pub fn mime_type(&self) -> &str {
        self.response.as_ref().map_or("", |response| &response.mime_type)
    }

    pub fn headers(&self, side: Side) -> Option<&Headers> {
        match side {
            Side::Request => self.request.as_ref()?.headers.as_ref(),
            Side::Response => self.response.as_ref()?.headers.as_ref(),
        }
    }

    pub fn headers_mut(&mut self, side: Side) -> Option<&mut Headers> {
        match side {
            Side::Request => self.request.as_mut()?.headers.as_mut(),
            Side::Response => self.response.as_mut()?.headers.as_mut(),
        }
    }

    pub fn header_entries(&self, side: Side) -> &[Header] {
        self.headers(side).map_or(&[], |headers| &headers.entries)
    }

    /// The first header of that name, in any letter case.
    pub fn header(&self, side: Side, name: &str) -> Option<&str> {
        Header::find(self.header_entries(side), name)
    }

    pub fn body(&self, side: Side) -> Option<&Body> {
        match side {
            Side::Request => self.request.as_ref()?.body.as_ref(),
            Side::Response => self.response.as_ref()?.body.as_ref(),
        }
    }

    pub fn body_mut(&mut self, side: Side) -> Option<&mut Body> {
        match side {
            Side::Request => self.request.as_mut()?.body.as_mut(),
            Side::Response => self.response.as_mut()?.body.as_mut(),
        }
    }

    pub fn body_size(&self, side: Side) -> u64 {
        self.body(side).map_or(0, |body| body.size)
    }

    pub fn duration_ms(&self) -> f64 {
        self.timings.map_or(0.0, |t| {
            let connecting = t.dns_ms.unwrap_or(0.0) + t.connect_ms.unwrap_or(0.0);
            t.blocked_ms + connecting + t.send_ms + t.wait_ms + t.receive_ms
        })
    }

    /// Whether it is a redirect or an answered login challenge. The browser uses only the head of
    /// such a response, so nothing that a page got is missing with its body.
    pub fn is_detour(&self) -> bool {
        let is_unread = self
            .body(Side::Response)
            .is_some_and(|body| body.state() == body::State::Unavailable);
        match self.status() {
            301..=303 | 307 | 308 => self.next_hop != 0 || is_unread,
            401 | 407 => self.next_hop != 0,
            _ => false,
        }
    }

    /// That side's body, if something of it is missing that a page sent or got.
    pub fn incomplete_body(&self, side: Side) -> Option<&Body> {
        let body = self.body(side).filter(|body| body.is_incomplete())?;
        (side == Side::Request || !self.is_detour()).then_some(body)
    }

    /// Whether the network answered but the wire's headers could not be had.
    pub fn lacks_wire_headers(&self) -> bool {
        let provisional = |side| {
            self.headers(side)
                .is_some_and(|h| h.state() == headers::State::Provisional)
        };
        matches!(self.source(), Source::Network | Source::Revalidated) && Side::BOTH.into_iter().any(provisional)
    }
}

impl Header {
    pub fn new(name: impl Into<String>, value: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            value: value.into(),
        }
    }

    /// The first value of that name, in any letter case.
    pub fn find<'a>(headers: &'a [Self], name: &str) -> Option<&'a str> {
        headers
            .iter()
            .find(|header| header.is(name))
            .map(|header| header.value.as_str())
    }

    pub fn is(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name)
    }
}

impl Body {
    pub fn complete(size: u64) -> Self {
        Self {
            state: body::State::Complete.into(),
            reason: String::new(),
            size,
        }
    }

    /// The first `size` bytes, which may be none.
    pub fn cut(size: u64, reason: impl Into<String>) -> Self {
        let state = if size == 0 {
            body::State::Unavailable
        } else {
            body::State::Partial
        };
        Self {
            state: state.into(),
            reason: reason.into(),
            size,
        }
    }

    pub fn unavailable(reason: impl Into<String>) -> Self {
        Self::cut(0, reason)
    }

    pub fn is_incomplete(&self) -> bool {
        matches!(
            self.state(),
            body::State::Partial | body::State::Transcoded | body::State::Unavailable
        )
    }
}

impl Loss {
    pub fn now(reason: impl Into<String>) -> Self {
        Self {
            time: Some(std::time::SystemTime::now().into()),
            reason: reason.into(),
        }
    }
}

impl Totals {
    /// Adds (`sign` 1) or takes back (`sign` -1) what one state of an exchange counts for.
    pub fn count(&mut self, exchange: &Exchange, sign: i64) {
        if exchange.browser_internal {
            return;
        }
        let add = |total: &mut u64, n: u64| *total = total.saturating_add_signed(sign * n as i64);
        if exchange.in_flight {
            return add(&mut self.in_flight, 1);
        }
        add(&mut self.exchanges, 1);
        add(&mut self.failed, (!exchange.error.is_empty()).into());
        add(&mut self.misses, exchange.miss.is_some().into());
        add(&mut self.provisional_headers, exchange.lacks_wire_headers().into());
        for side in Side::BOTH {
            add(
                &mut self.incomplete_bodies,
                exchange.incomplete_body(side).is_some().into(),
            );
            add(&mut self.body_bytes, exchange.body_size(side));
        }
    }
}
