//! Marks a node on the page, as DevTools does.

use serde_json::json;

use super::Agent;
use crate::Error;

impl Agent {
    /// It does nothing if the node has gone.
    pub async fn highlight(&self, local: u32) -> Result<(), Error> {
        let cdp = &self.cdp;
        let session = &self.target.session;
        let handles = self.handles();
        // The overlay needs the DOM domain, which stays silent as long as no document is asked of it.
        cdp.send(session, "DOM.enable", json!({}));
        cdp.send(session, "Overlay.enable", json!({}));
        let colour = |r: u8, g: u8, b: u8, a: f64| json!({ "r": r, "g": g, "b": b, "a": a });
        let look = json!({
            "showInfo": true,
            "contentColor": colour(90, 150, 230, 0.5),
            "paddingColor": colour(130, 190, 120, 0.5),
            "borderColor": colour(250, 220, 140, 0.6),
            "marginColor": colour(240, 170, 100, 0.5),
        });
        let Ok(object_id) = handles.node(local).await else {
            return Ok(());
        };
        let params = json!({ "objectId": object_id, "highlightConfig": look });
        Ok(cdp.run(session, "Overlay.highlightNode", params).await?)
    }
}
