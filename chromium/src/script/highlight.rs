//! Marks a node on the page, as DevTools does.

use super::Agent;
use crate::Error;
use crate::cdp::protocol::{dom, overlay};

impl Agent {
    /// It does nothing if the node has gone.
    pub async fn highlight(&self, local: u32) -> Result<(), Error> {
        let cdp = &self.cdp;
        let session = &self.target.session;
        let handles = self.handles();
        // The overlay needs the DOM domain, which stays silent as long as no document is asked of it.
        cdp.send(session, dom::EnableParams::default());
        cdp.send(session, overlay::EnableParams {});
        let colour = |r, g, b, a| Some(dom::Rgba { r, g, b, a: Some(a) });
        let look = overlay::HighlightConfig {
            show_info: Some(true),
            content_color: colour(90, 150, 230, 0.5),
            padding_color: colour(130, 190, 120, 0.5),
            border_color: colour(250, 220, 140, 0.6),
            margin_color: colour(240, 170, 100, 0.5),
            ..Default::default()
        };
        let Ok(object_id) = handles.node(local).await else {
            return Ok(());
        };
        Ok(cdp
            .run(
                session,
                overlay::HighlightNodeParams {
                    object_id: Some(object_id.into()),
                    ..overlay::HighlightNodeParams::new(look)
                },
            )
            .await?)
    }
}
