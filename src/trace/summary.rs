//! The table of where a trace's time went.

use std::{collections::BTreeMap, fmt, time::Duration};

use super::{Event, EventKind, Trace};

impl Trace {
    /// The time from the first event to the end of the last, and how much of it had work running on either side.
    fn span_and_busy(&self) -> (Duration, Duration) {
        let end = |event: &Event| event.start() + event.duration();
        let is_work = |event: &&Event| matches!(event.kind(), EventKind::Launch | EventKind::Copy | EventKind::Submit);
        let first = self.events.first().map_or(Duration::ZERO, Event::start);
        let (mut busy, mut covered_until) = (Duration::ZERO, first);
        for event in self.events.iter().filter(is_work) {
            busy += end(event).saturating_sub(event.start().max(covered_until));
            covered_until = covered_until.max(end(event));
        }
        (self.events.iter().map(end).max().unwrap_or(first) - first, busy)
    }
}

impl fmt::Display for Trace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut totals = BTreeMap::<_, (u32, Duration)>::new();
        for event in &self.events {
            let (count, total) = totals.entry(format!("{} {}", event.api(), event.name())).or_default();
            (*count, *total) = (*count + 1, *total + event.duration());
        }
        let mut rows = Vec::from_iter(totals);
        rows.sort_by_key(|&(_, (_, total))| std::cmp::Reverse(total));

        let (span, busy) = self.span_and_busy();
        let share = |part: Duration| 100.0 * part.div_duration_f64(span.max(Duration::from_nanos(1)));
        let idle = "neither at work (switching, or waiting for the host)";
        let width = rows.iter().map(|(name, _)| name.len()).fold(idle.len(), usize::max);
        writeln!(f, "{:width$} {:>8} {:>10} {:>7}", format!("where {span:.2?} went"), "count", "mean", "share")?;
        for (name, (count, total)) in rows {
            writeln!(f, "{name:width$} {count:>8} {:>10.1?} {:>6.1}%", total / count, share(total))?;
        }
        write!(f, "{idle:width$} {:>26.1}%", share(span - busy))?;
        if self.dropped > 0 {
            write!(f, "\n{} more events were not kept", self.dropped)?;
        }
        Ok(())
    }
}
