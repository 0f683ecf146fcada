//! Copies between staging memory and the program's. One core is several times slower than the bus, so a large copy is
//! shared among a few threads.
#![allow(unsafe_code)]

use std::{
    num::NonZero,
    ops::Range,
    ptr,
    sync::{Arc, LazyLock, Mutex},
    thread,
    time::Duration,
};

use crate::os::{Worker, lock};

/// What a thread takes at a time. Copying it takes about as long as waking a thread.
const SHARE_BYTES: usize = 256 << 10;

/// More would not go faster than the memory.
const MOST_THREADS: usize = 8;

/// A helper that is slow to wake finds several calls in its inbox.
const INBOX: usize = 64;

static HELPERS: LazyLock<usize> =
    LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get).min(MOST_THREADS) - 1);

/// The helpers, which start when they are first needed, and serve one copy at a time.
#[derive(Default)]
pub(crate) struct Copier {
    helpers: Mutex<Vec<Worker<()>>>,
    board: Arc<Mutex<Board>>,
}

#[derive(Default)]
struct Board {
    /// The copy, and those of its bytes that no thread has taken.
    open: Option<(Rows, Range<usize>)>,
    unfinished_bytes: usize,
}

/// Each side is its first byte and its row pitch.
#[derive(Clone, Copy)]
struct Rows {
    from: (*const u8, usize),
    to: (*mut u8, usize),
    row_bytes: usize,
}

// SAFETY: the thread that has borrowed both sides waits for the others, and no two take the same bytes.
unsafe impl Send for Rows {}

impl Copier {
    /// Copies `rows` rows of `row_bytes`. Each side comes with its row pitch, which is no less than that.
    pub fn copy(&self, from: (&[u8], usize), to: (&mut [u8], usize), row_bytes: usize, rows: usize) {
        let (len, span) = (row_bytes * rows, |pitch: usize| pitch * (rows - 1) + row_bytes);
        let row_bytes = if from.1 == row_bytes && to.1 == row_bytes { len } else { row_bytes };
        let from = (from.0[..span(from.1)].as_ptr(), from.1);
        let rows = Rows { from, to: (to.0[..span(to.1)].as_mut_ptr(), to.1), row_bytes };

        let wanted = (len / SHARE_BYTES).saturating_sub(1);
        let Some(mut helpers) = (wanted > 0).then(|| self.helpers.try_lock().ok()).flatten() else {
            // SAFETY: both sides are borrowed, and their lengths are checked.
            return unsafe { rows.copy(0..len) };
        };
        let missing = helpers.len()..wanted.min(*HELPERS);
        helpers.extend(missing.map_while(|_| self.start_helper()));
        *lock(&self.board) = Board { open: Some((rows, 0..len)), unfinished_bytes: len };
        for helper in helpers.iter().take(wanted) {
            let _ = helper.send(());
        }
        work(&self.board);
        // This cannot time out, as the helpers still have the caller's memory. Each has one share to finish.
        while lock(&self.board).unfinished_bytes > 0 {
            thread::yield_now();
        }
    }

    /// Without it the copy is only slower.
    fn start_helper(&self) -> Option<Worker<()>> {
        let board = self.board.clone();
        Worker::start("vkcuda-copy", INBOX, Duration::MAX, move |inbox| inbox.iter().for_each(|()| work(&board))).ok()
    }

    /// Ends the helpers.
    pub fn clear(&self) {
        lock(&self.helpers).clear();
    }
}

fn work(board: &Mutex<Board>) {
    let mut finished_bytes = 0;
    loop {
        let mut board = lock(board);
        board.unfinished_bytes -= finished_bytes;
        let Some((rows, rest)) = board.open.take() else { return };
        let share = rest.start..rest.end.min(rest.start + SHARE_BYTES);
        board.open = (share.end < rest.end).then_some((rows, share.end..rest.end));
        drop(board);
        finished_bytes = share.len();
        // SAFETY: `Copier::copy` has checked the lengths, and does not return before this share is finished.
        unsafe { rows.copy(share) };
    }
}

impl Rows {
    /// Copies a range of the bytes, which are counted without the gaps between rows.
    ///
    /// # Safety
    /// Both sides have these bytes, and nothing else uses those of `to`.
    unsafe fn copy(&self, mut bytes: Range<usize>) {
        while !bytes.is_empty() {
            let (row, column) = (bytes.start / self.row_bytes, bytes.start % self.row_bytes);
            let len = bytes.len().min(self.row_bytes - column);
            // SAFETY: the caller's promise.
            unsafe {
                let from = self.from.0.add(row * self.from.1 + column);
                ptr::copy_nonoverlapping(from, self.to.0.add(row * self.to.1 + column), len);
            }
            bytes.start += len;
        }
    }
}
