//! Where the browser draws an element, which a script cannot tell once transforms are involved.

use serde::Deserialize;
use serde_json::json;

use super::Agent;
use crate::{Error, cdp};

impl Agent {
    /// Whether its frame is the outermost one of a run of frames that share a process.
    pub fn is_local_root(&self) -> bool {
        self.target.id == self.frame_id
    }

    /// The corners of an element's content box as x and y, clockwise from its own top left. `None` if it is not drawn.
    ///
    /// They are measured from the visible corner of the local root's viewport, but in the pixels of the element's own
    /// document, which differ if a frame on the way has a CSS zoom.
    pub async fn content_corners(&self, local: u32) -> Result<Option<[[f64; 2]; 4]>, Error> {
        #[derive(Deserialize)]
        struct Reply {
            model: Model,
        }
        #[derive(Deserialize)]
        struct Model {
            content: [f64; 8],
        }
        let handles = self.handles();
        let params = json!({ "objectId": handles.node(local).await? });
        match self.command::<Reply>("DOM.getBoxModel", params).await {
            Ok(Reply { model }) => Ok(Some([0, 2, 4, 6].map(|at| [model.content[at], model.content[at + 1]]))),
            Err(cdp::Error::Refused(_)) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }
}
