//! A trace in Chrome's JSON format.

use std::{
    collections::BTreeMap,
    io::{BufWriter, Write},
    time::Duration,
};

use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::{Event, EventKind, Trace};
use crate::error::{Error, Result};

const VERSION: u32 = 1;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct File<'a> {
    version: u32,
    dropped_events: u64,
    #[serde(serialize_with = "one_at_a_time")]
    trace_events: &'a [Event],
}

impl Trace {
    /// Writes Chrome trace JSON, which Perfetto opens: a track for each stream and queue, and a complete event for
    /// each [`Event`].
    pub fn write_chrome_json(&self, writer: impl Write) -> Result<()> {
        let file = File { version: VERSION, dropped_events: self.dropped, trace_events: &self.events };
        let mut writer = BufWriter::new(writer);
        (serde_json::to_writer(&mut writer, &file).map_err(Into::into).and_then(|()| writer.flush()))
            .map_err(|error| Error::io("write the trace", error))
    }
}

fn one_at_a_time<S: Serializer>(events: &[Event], serializer: S) -> Result<S::Ok, S::Error> {
    let tracks: BTreeMap<_, _> = events.iter().map(|event| (event.track(), event.api())).collect();
    let names = tracks.into_iter().map(|(track, api)| {
        json!({"ph": "M", "name": "thread_name", "pid": 1, "tid": track, "args": {"name": format!("{api} {track}")}})
    });
    serializer.collect_seq(names.chain(events.iter().map(complete_event)))
}

fn category(kind: EventKind) -> &'static str {
    match kind {
        EventKind::Launch => "launch",
        EventKind::Copy => "copy",
        EventKind::Wait => "wait",
        EventKind::Signal => "signal",
        EventKind::Submit => "submit",
        EventKind::EngineSubmit => "engine_submit",
    }
}

fn complete_event(event: &Event) -> Value {
    let microseconds = |duration: Duration| duration.as_nanos() as f64 / 1e3;
    let mut args = json!({"resources": event.resources()});
    if let Some((function, grid)) = event.0.what.launch {
        args["function"] = json!(function);
        args["grid"] = json!(grid.blocks());
        args["block"] = json!(grid.threads());
    }
    json!({
        "ph": "X",
        "name": event.name(),
        "cat": category(event.kind()),
        "pid": 1,
        "tid": event.track(),
        "ts": microseconds(event.start()),
        "dur": microseconds(event.duration()),
        "args": args,
    })
}
