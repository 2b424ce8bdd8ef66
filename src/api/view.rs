use serde::de::IgnoredAny;
use serde_json::{Value, json};
use tonic::{Request, Status};

use super::v1::{self, input_event::Type};
use super::{Reason, Reply, Services, Stream, reply};
use crate::session::Picture;

/// Control and Meta make a key a shortcut rather than text.
const SHORTCUT_MODIFIERS: u32 = 2 | 4;

#[tonic::async_trait]
impl v1::view_service_server::ViewService for Services {
    type ScreencastStream = Stream<v1::ScreenFrame>;

    async fn screencast(&self, request: Request<v1::ScreencastRequest>) -> Reply<Self::ScreencastStream> {
        let session = self.running(&request, &request.get_ref().session_id).await?;
        let mut pictures = session.screencast(session.page(&request.get_ref().page_id)?.page_id());
        pictures.mark_changed();
        reply(Box::pin(async_stream::stream! {
            while let Ok(Ok(())) = session.unless_ended(pictures.changed()).await {
                let latest = pictures.borrow_and_update().clone();
                if let Some(Picture { jpeg, width, height }) = latest {
                    yield Ok(v1::ScreenFrame { jpeg, width, height });
                }
            }
        }))
    }

    async fn send_input(&self, request: Request<v1::SendInputRequest>) -> Reply<()> {
        let session = self.running(&request, &request.get_ref().session_id).await?;
        let page = session.page(&request.get_ref().page_id)?;
        for (method, params) in request.get_ref().events.iter().map(command).collect::<Result<Vec<_>, _>>()? {
            session.cdp().call_raw::<IgnoredAny>(&page.session, method, params).await?;
        }
        reply(())
    }
}

fn command(event: &v1::InputEvent) -> Result<(&'static str, Value), Status> {
    let v1::InputEvent { x, y, buttons, click_count, delta_x, delta_y, key, code, key_code, modifiers, .. } = event;
    let mouse = |kind: &str, button: &str| {
        let params = json!({
            "type": kind, "x": x, "y": y, "button": button, "buttons": buttons, "clickCount": click_count,
            "deltaX": delta_x, "deltaY": delta_y, "modifiers": modifiers,
        });
        ("Input.dispatchMouseEvent", params)
    };
    let keyboard = |kind: &str, text: &str| {
        let params = json!({ "type": kind, "key": key, "code": code, "text": text, "windowsVirtualKeyCode": key_code, "modifiers": modifiers });
        ("Input.dispatchKeyEvent", params)
    };
    let button = ["left", "middle", "right", "back", "forward"].get(event.button as usize).unwrap_or(&"none");
    Ok(match event.r#type() {
        Type::Unspecified => return Err(Reason::BadArgument.with("an input event needs a type")),
        Type::MouseMove => mouse("mouseMoved", if buttons & 1 == 1 { "left" } else { "none" }),
        Type::MouseDown => mouse("mousePressed", button),
        Type::MouseUp => mouse("mouseReleased", button),
        Type::Wheel => mouse("mouseWheel", "none"),
        Type::KeyDown if key == "Enter" => keyboard("keyDown", "\r"),
        Type::KeyDown if key.chars().count() == 1 && modifiers & SHORTCUT_MODIFIERS == 0 => keyboard("keyDown", key),
        Type::KeyDown => keyboard("rawKeyDown", ""),
        Type::KeyUp => keyboard("keyUp", ""),
        Type::Text => ("Input.insertText", json!({ "text": key })),
    })
}
