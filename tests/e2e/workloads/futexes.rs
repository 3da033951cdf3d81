//! The ways in which Rust's library waits, played and printed as scenes.h describes.
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{mpsc, Condvar, Mutex, RwLock};
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

static LEDGER: Mutex<u32> = Mutex::new(0);
static TABLE: RwLock<u32> = RwLock::new(0);
static INDEX: RwLock<u32> = RwLock::new(0);
static HAPPENED: Mutex<bool> = Mutex::new(false);
static CHANGED: Condvar = Condvar::new();

const HOLD: Duration = Duration::from_millis(200);

fn unblocked_ns() -> u128 {
    let text = std::fs::read_to_string("/proc/thread-self/schedstat").unwrap_or_default();
    text.split(' ').take(2).filter_map(|word| word.parse::<u128>().ok()).sum()
}

fn play(name: &str, wait: impl FnOnce() + Send, partner: impl FnOnce(&dyn Fn()) + Send) {
    let started = AtomicBool::new(false);
    let waiter = || {
        started.store(true, SeqCst);
        let (before, start) = (unblocked_ns(), Instant::now());
        wait();
        println!("{name} {}", start.elapsed().as_nanos().saturating_sub(unblocked_ns() - before));
    };
    let waiter = Mutex::new(Some(waiter));
    thread::scope(|scope| {
        partner(&|| {
            let waiter = waiter.lock().unwrap().take().unwrap();
            thread::Builder::new().name(name.into()).spawn_scoped(scope, waiter).unwrap();
            while !started.load(SeqCst) {
                sleep(Duration::from_millis(1));
            }
            sleep(HOLD);
        })
    });
}

fn holding<Guard>(_guard: Guard, hold: &dyn Fn()) {
    hold()
}

fn main() {
    play("mutex", || drop(LEDGER.lock()), |hold| holding(LEDGER.lock(), hold));
    play("read_written", || drop(TABLE.read()), |hold| holding(TABLE.write(), hold));
    play("write_written", || drop(TABLE.write()), |hold| holding(TABLE.write(), hold));
    play("write_read", || drop(INDEX.write()), |hold| holding(INDEX.read(), hold));

    // Its counter is then 2, as a contended mutex is.
    CHANGED.notify_one();
    CHANGED.notify_one();
    play("condition", || drop(CHANGED.wait_while(HAPPENED.lock().unwrap(), |happened| !*happened)), |hold| {
        hold();
        *HAPPENED.lock().unwrap() = true;
        CHANGED.notify_one();
    });

    let (sender, receiver) = mpsc::channel::<()>();
    play("channel", move || receiver.recv().unwrap(), |hold| {
        hold();
        sender.send(()).unwrap();
    });
    play("park", || thread::park_timeout(HOLD), |hold| hold());
    let nap = || thread::Builder::new().name("partner".into()).spawn(|| sleep(HOLD)).unwrap();
    play("join", || nap().join().unwrap(), |hold| hold());
}
