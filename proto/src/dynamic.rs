//! Calling any method by its name, with JSON in and out. The HTTP gateway and `wiremirror call` share this.

use futures::StreamExt;
use futures::stream::BoxStream;
use prost::Message as _;
use prost_reflect::{DynamicMessage, MessageDescriptor, MethodDescriptor};
use tonic::codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder};
use tonic::metadata::MetadataMap;
use tonic::{Request, Status};

use crate::json::{self, POOL};
use crate::{Channel, Reason};

type Texts = BoxStream<'static, Result<String, Status>>;

/// Finds `Service/Method`, with or without the service's package.
pub fn method(path: &str) -> Result<MethodDescriptor, Status> {
    let (service, method) = path
        .trim_start_matches('/')
        .rsplit_once(['/', '.'])
        .unwrap_or((path, ""));
    let is_named = |name: &str| {
        [service.to_owned(), format!("{service}Service")]
            .iter()
            .any(|asked| asked.eq_ignore_ascii_case(name))
    };
    let Some(service) = POOL
        .services()
        .find(|known| is_named(known.full_name()) || is_named(known.name()))
    else {
        let names: Vec<_> = POOL.services().map(|service| service.name().to_owned()).collect();
        return Err(Reason::NoMethod.with(format!(
            "there is no service {service:?}; there are {}",
            names.join(", ")
        )));
    };
    service
        .methods()
        .find(|known| known.name().eq_ignore_ascii_case(method))
        .ok_or_else(|| {
            let names: Vec<_> = service.methods().map(|method| method.name().to_owned()).collect();
            Reason::NoMethod.with(format!(
                "{} has no method {method:?}; it has {}",
                service.name(),
                names.join(", ")
            ))
        })
}

/// Takes a JSON text for each request, and gives one for each response.
pub async fn call(
    channel: Channel,
    method: &MethodDescriptor,
    metadata: MetadataMap,
    requests: Texts,
) -> Result<Texts, Status> {
    let input = method.input();
    let (complaints, mut complaint) = tokio::sync::mpsc::channel(1);
    let requests = requests.then(move |text| {
        let parsed = text.and_then(|text| parse(input.clone(), &text));
        let complaints = complaints.clone();
        async move {
            match parsed {
                Ok(message) => message,
                // Ending the stream would pass for success, so it hangs until the call is dropped.
                Err(status) => {
                    drop(complaints.send(status).await);
                    std::future::pending().await
                }
            }
        }
    });
    let path = format!("/{}/{}", method.parent_service().full_name(), method.name());
    let path = path
        .parse()
        .map_err(|_| Reason::NoMethod.with("the method has no path"))?;
    let mut grpc = tonic::client::Grpc::new(channel).max_decoding_message_size(usize::MAX);
    let call = async {
        grpc.ready().await?;
        grpc.streaming(
            Request::from_parts(metadata, Default::default(), requests),
            path,
            Dynamic(method.output()),
        )
        .await
    };
    let responses = tokio::select! {
        Some(complaint) = complaint.recv() => return Err(complaint),
        responses = call => responses?.into_inner(),
    };
    Ok(responses
        .map(|message| json::dynamic_to_string(&message?).map_err(|error| Status::internal(error.to_string())))
        .boxed())
}

pub fn parse_as<M: prost::Name + Default>(text: &str) -> Result<M, Status> {
    parse(json::descriptor::<M>(), text)?
        .transcode_to()
        .map_err(|error| Reason::BadArgument.with(error))
}

fn parse(descriptor: MessageDescriptor, text: &str) -> Result<DynamicMessage, Status> {
    let text = Some(text.trim_start_matches('\u{feff}').trim())
        .filter(|text| !text.is_empty())
        .unwrap_or("{}");
    let mut json = serde_json::Deserializer::from_str(text);
    let message =
        DynamicMessage::deserialize(descriptor.clone(), &mut json).and_then(|message| json.end().map(|()| message));
    message.map_err(|error| Reason::BadArgument.with(format!("not a {}: {error}", descriptor.name())))
}

#[derive(Clone)]
struct Dynamic(MessageDescriptor);

impl Codec for Dynamic {
    type Encode = DynamicMessage;
    type Decode = DynamicMessage;
    type Encoder = Self;
    type Decoder = Self;

    fn encoder(&mut self) -> Self {
        self.clone()
    }

    fn decoder(&mut self) -> Self {
        self.clone()
    }
}

impl Encoder for Dynamic {
    type Item = DynamicMessage;
    type Error = Status;

    fn encode(&mut self, message: DynamicMessage, buffer: &mut EncodeBuf<'_>) -> Result<(), Status> {
        message
            .encode(buffer)
            .map_err(|error| Status::internal(error.to_string()))
    }
}

impl Decoder for Dynamic {
    type Item = DynamicMessage;
    type Error = Status;

    fn decode(&mut self, buffer: &mut DecodeBuf<'_>) -> Result<Option<DynamicMessage>, Status> {
        DynamicMessage::decode(self.0.clone(), buffer)
            .map(Some)
            .map_err(|error| Status::internal(error.to_string()))
    }
}
