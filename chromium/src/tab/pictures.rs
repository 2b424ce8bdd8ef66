//! Screenshots and PDFs.

use serde::Deserialize;
use serde_json::json;

use super::Tab;
use crate::Error;
use crate::cdp::Binary;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Area {
    pub page_x: f64,
    pub page_y: f64,
    #[serde(alias = "clientWidth")]
    pub width: f64,
    #[serde(alias = "clientHeight")]
    pub height: f64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Layout {
    pub css_layout_viewport: Area,
    pub css_content_size: Area,
}

#[derive(Deserialize)]
struct Encoded {
    data: Binary,
}

impl Tab {
    pub async fn layout(&self) -> Result<Layout, Error> {
        self.command("Page.getLayoutMetrics", json!({})).await
    }

    /// A PNG of that part of the page, or else of the viewport.
    pub async fn screenshot(&self, area: Option<Area>) -> Result<Vec<u8>, Error> {
        let mut params = json!({ "optimizeForSpeed": true });
        if let Some(Area {
            page_x,
            page_y,
            width,
            height,
        }) = area
        {
            params["clip"] = json!({ "x": page_x, "y": page_y, "width": width, "height": height, "scale": 1 });
            params["captureBeyondViewport"] = true.into();
        }
        Ok(self.command::<Encoded>("Page.captureScreenshot", params).await?.data.0)
    }

    pub async fn pdf(&self) -> Result<Vec<u8>, Error> {
        Ok(self
            .command::<Encoded>("Page.printToPDF", json!({ "printBackground": true }))
            .await?
            .data
            .0)
    }
}
