//! What each server is sent: Pyroscope's `push.v1.PushRequest`, and Parca's `WriteRawRequest`.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use prost::Message;
use serde_json::{Value, json};
use unspool_core::symbols::checksum;

use super::Server;

#[derive(Message)]
struct PushRequest {
    #[prost(message, repeated, tag = "1")]
    series: Vec<RawProfileSeries>,
}

#[derive(Message)]
struct RawProfileSeries {
    #[prost(message, repeated, tag = "1")]
    labels: Vec<LabelPair>,
    #[prost(message, repeated, tag = "2")]
    samples: Vec<RawSample>,
}

#[derive(Message)]
struct LabelPair {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    value: String,
}

#[derive(Message)]
struct RawSample {
    #[prost(bytes = "vec", tag = "1")]
    raw_profile: Vec<u8>,
    #[prost(string, tag = "2")]
    id: String,
}

/// Both are the ways in which these gRPC services are reached with plain HTTP.
pub fn route(server: Server) -> &'static str {
    match server {
        Server::Pyroscope => "/push.v1.PusherService/Push",
        Server::Parca => "/api/profiles/writeraw",
    }
}

pub fn content_type(server: Server) -> &'static str {
    match server {
        Server::Pyroscope => "application/proto",
        Server::Parca => "application/json",
    }
}

pub fn body(server: Server, labels: BTreeMap<String, String>, pprof: Vec<u8>) -> Vec<u8> {
    match server {
        Server::Pyroscope => {
            // A profile that is sent again has the same id.
            let content = checksum(&[format!("{labels:?}").as_bytes(), &pprof].concat());
            let id = uuid::Builder::from_md5_bytes(content).into_uuid().to_string();
            let labels = labels.into_iter().map(|(name, value)| LabelPair { name, value }).collect();
            let samples = vec![RawSample { raw_profile: pprof, id }];
            PushRequest { series: vec![RawProfileSeries { labels, samples }] }.encode_to_vec()
        }
        Server::Parca => {
            let labels =
                Value::from_iter(labels.iter().map(|(name, value)| json!({ "name": name, "value": value })));
            let samples = json!([{ "rawProfile": BASE64_STANDARD.encode(pprof) }]);
            let request = json!({ "series": [{ "labels": { "labels": labels }, "samples": samples }], "normalized": true });
            request.to_string().into_bytes()
        }
    }
}
