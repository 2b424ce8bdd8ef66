//! A page as a picture or a PDF.

use chromium::Area;
use proto::v1::screenshot_request::Of;
use proto::v1::{Locator, node_query};
use serde_json::json;

use super::aim::{Needs, Sighting};
use super::attempts::Attempts;
use super::{Driver, Error, limits};
use crate::deadline::{unless_crashed, within};
use crate::lookup::Found;

impl Driver {
    pub async fn screenshot(&self, of: Option<&Of>) -> Result<Vec<u8>, Error> {
        let timeout = self.work_timeout();
        let take = async {
            match of {
                None => within(timeout, async { Ok(self.tab.screenshot(None).await?) }).await,
                Some(Of::Pdf(())) => within(timeout, async { Ok(self.tab.pdf().await?) }).await,
                Some(Of::FullPage(())) => within(timeout, self.full_page()).await,
                Some(Of::Canvas(locator)) => {
                    let canvas = self.await_element(locator, None).await?;
                    within(timeout, pixels_of(canvas)).await
                }
                Some(Of::Element(locator)) => {
                    let element = self.await_element(locator, Some(Needs::TO_HOVER)).await?;
                    within(timeout, self.picture_of(element)).await
                }
            }
        };
        unless_crashed(&self.tab, take).await
    }

    /// Waits until the element is there and, if there are `needs`, until it is in view and still.
    async fn await_element(&self, locator: &Locator, needs: Option<Needs>) -> Result<Found, Error> {
        limits::check_locator(locator)?;
        let attempts = Attempts::new(self.timeout);
        let mut sighting = Sighting::default();
        loop {
            let attempt = async {
                let found = self.locate(locator).await?;
                if let Some(needs) = needs {
                    self.steady_aim(&found, needs, &mut sighting).await?;
                }
                Ok(found)
            };
            let outcome = attempts.make(attempt).await;
            if let Some(found) = self.explain_miss(outcome, vec![locator]).await? {
                return Ok(found);
            }
        }
    }

    async fn full_page(&self) -> Result<Vec<u8>, Error> {
        let area = self.tab.layout().await?.css_content_size;
        Ok(self.tab.screenshot(Some(area)).await?)
    }

    async fn picture_of(&self, element: Found) -> Result<Vec<u8>, Error> {
        let id = element.id().0;
        let inspected = self.lookup().inspect(&node_query::By::NodeId(id), false, false).await?;
        let rect = inspected.r#box.ok_or(Error::Stale(id))?;
        let viewport = self.tab.layout().await?.css_layout_viewport;
        let area = Area {
            page_x: viewport.page_x + rect.x,
            page_y: viewport.page_y + rect.y,
            width: rect.width,
            height: rect.height,
        };
        Ok(self.tab.screenshot(Some(area)).await?)
    }
}

async fn pixels_of(canvas: Found) -> Result<Vec<u8>, Error> {
    let encoded: Option<String> = canvas.agent.try_call("driver.pixels", json!([canvas.local])).await?;
    let png = encoded.and_then(|encoded| base64_simd::STANDARD.decode_to_vec(encoded).ok());
    png.ok_or_else(|| Error::Invalid("the target is no canvas, or holds another origin's pixels".into()))
}
