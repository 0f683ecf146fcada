//! The turn protocol, with both of its ends in one process.

use std::{os::fd::OwnedFd, thread, time::Duration};

use rustix::net::{self, RecvFlags, SendFlags};

use super::channel::Channel;
use crate::error::{ErrorKind, Result};

const NOW: Duration = Duration::ZERO;
const LONG: Duration = Duration::from_secs(20);

fn pair(resources: usize) -> (Channel, Channel) {
    let (exporter, socket) = Channel::exporter().unwrap();
    (exporter, Channel::importer(socket, resources))
}

fn say(socket: &OwnedFd, words: &[u64]) {
    net::send(socket, &words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>(), SendFlags::empty())
        .unwrap();
}

#[track_caller]
fn assert_lost<T: std::fmt::Debug>(result: Result<T>, cause: &str) {
    let error = result.unwrap_err();
    assert!(error.kind() == ErrorKind::PeerLost && error.message().contains(cause), "{error:?}");
}

#[test]
fn a_turn_is_two_little_endian_words() {
    let (exporter, socket) = Channel::exporter().unwrap();
    exporter.send(0b101).unwrap();
    exporter.close();
    for expected in [[1, 0, 0, 0, 0, 0, 0, 0, 5, 0, 0, 0, 0, 0, 0, 0], [1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]]
    {
        let mut message = [0; 32];
        let (length, _) = net::recv(&socket, &mut message, RecvFlags::DONTWAIT).unwrap();
        assert_eq!(message[..length], expected);
    }
}

#[test]
fn a_wait_is_for_the_latest_signal_among_its_resources_and_no_later() {
    let (exporter, importer) = pair(3);
    assert_eq!(importer.wait_for(0b001, NOW).unwrap_err().kind(), ErrorKind::Timeout);
    exporter.send(0b001).unwrap();
    assert_eq!(importer.wait_for(0b011, NOW).unwrap_err().kind(), ErrorKind::Timeout);
    exporter.send(0b110).unwrap();
    assert_eq!([0b001, 0b011, 0b100].map(|mask| importer.wait_for(mask, NOW).unwrap()), [1, 2, 2]);
    importer.send(0b010).unwrap();
    assert_eq!(importer.wait_for(0b010, NOW).unwrap_err().kind(), ErrorKind::Timeout);
    assert_eq!(exporter.wait_for(0b010, NOW).unwrap(), 1);
}

#[test]
fn a_full_ring_goes_round_while_a_watchdog_looks_on() {
    let (exporter, importer) = pair(64);
    let turns = || (0..6400).map(|turn| (turn + 1, 1 << (turn % 64)));
    (0..64).for_each(|index| exporter.send(1 << index).unwrap());
    thread::scope(|threads| {
        let other = threads.spawn(|| {
            for (value, mask) in turns() {
                assert_eq!(importer.wait_for(mask, LONG).unwrap(), value);
                importer.send(mask).unwrap();
            }
        });
        threads.spawn(|| {
            for (value, mask) in turns() {
                assert_eq!(exporter.wait_for(mask, Duration::MAX).unwrap(), value);
                exporter.send(mask).unwrap();
            }
        });
        while !other.is_finished() {
            assert!(!exporter.has_ended() && !importer.has_ended());
            thread::yield_now();
        }
    });
}

#[test]
fn a_death_ends_a_wait_and_spoils_the_turns_that_were_announced() {
    let (exporter, importer) = pair(2);
    exporter.send(0b11).unwrap();
    importer.wait_for(0b01, NOW).unwrap();
    importer.send(0b01).unwrap();
    thread::scope(|threads| {
        threads.spawn(|| {
            thread::sleep(Duration::from_millis(50));
            drop(importer);
        });
        assert_lost(exporter.wait_for(0b10, LONG), "died");
    });
    assert!(exporter.has_ended());
    assert_lost(exporter.wait_for(0b01, NOW), "died");
    assert_lost(exporter.check_turns_were_good(), "died");
    assert_lost(exporter.send(0b01), "died");
}

#[test]
fn turns_outlive_an_orderly_close_even_with_messages_unread() {
    let (exporter, importer) = pair(3);
    exporter.send(0b011).unwrap();
    importer.wait_for(0b001, NOW).unwrap();
    importer.send(0b001).unwrap();
    exporter.send(0b100).unwrap();
    importer.close();
    drop(importer);
    assert_eq!(exporter.wait_for(0b001, NOW).unwrap(), 1);
    exporter.check_turns_were_good().unwrap();
    assert_lost(exporter.wait_for(0b010, LONG), "closed");
    assert_lost(exporter.health(), "closed");
}

#[test]
fn a_breach_of_the_protocol_is_named_and_ends_the_link() {
    for (words, cause) in [
        (&[2, 0b01][..], "value 2 where 1"),
        (&[u64::MAX, 0b01], "where 1"),
        (&[1, 0], "value 1 where 0"),
        (&[1, 0b10], "resource 1"),
        (&[1, 1 << 63], "resource 63"),
        (&[1], "16 bytes"),
        (&[1, 1, 0, 0], "16 bytes"),
    ] {
        let (exporter, socket) = Channel::exporter().unwrap();
        exporter.send(0b01).unwrap();
        say(&socket, words);
        assert_lost(exporter.wait_for(0b01, LONG), cause);
        assert_eq!(exporter.received(), 0);
        assert_lost(Channel::importer(socket, 1).health(), "died");
    }
}
