//! Jobs as guests of a host: on its pool, in its budget, and fed by its channels.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier, mpsc};
use std::time::Duration;

use millrace::{
    Budget, Cancel, Channel, Config, Emitter, ErrorKind, Identity, Input, Job, Records, Result, Sorter, Sum,
};
use rayon::ThreadPool;
use rayon::prelude::*;

/// Runs `test` on a thread of its own, so that a deadlock fails the test.
pub fn without_hanging<T: Send + 'static>(test: impl FnOnce() -> T + Send + 'static) -> T {
    let (sender, result) = mpsc::channel();
    std::thread::spawn(move || sender.send(test()));
    result.recv_timeout(Duration::from_secs(120)).expect("the test neither hangs nor panics")
}

pub fn pool(threads: usize) -> Arc<ThreadPool> {
    Arc::new(rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap())
}

fn config() -> Config {
    Config::new().memory(64 << 20).threads(2).split_size(64 << 10)
}

/// Adds up the numbers of `input`, by way of a shuffle.
fn total(input: impl Input<Record = u64>, config: &Config) -> Result<u64> {
    let job = Job::map(input, |_: u64, number: &u64, out: &mut Emitter<u64, u64>| out.emit(number % 7, number));
    job.reduce(Sum).run(config)?.map(|pair| Ok(pair?.1)).sum()
}

#[test]
fn producers_may_fill_the_pool_that_the_job_runs_on() {
    for (threads, producers, from_inside) in [(1, 1, false), (2, 1, false), (2, 2, false), (2, 1, true)] {
        let sum = without_hanging(move || {
            let (pool, (sender, numbers)) = (pool(threads), mpsc::sync_channel(8));
            let config = config().pool(pool.clone());
            for sender in vec![sender; producers] {
                pool.spawn(move || (0..5000).for_each(|number| sender.send(number).unwrap()));
            }
            let job = move || total(Records::new(numbers), &config).unwrap();
            if from_inside { pool.install(job) } else { job() }
        });
        assert_eq!(sum, producers as u64 * (0..5000).sum::<u64>());
    }
}

#[test]
fn a_job_that_waits_for_a_channel_hears_a_cancel_and_its_own_failure() {
    for config in [config(), config().pool(pool(2))] {
        let (cancel, (sender, numbers)) = (Cancel::default(), mpsc::sync_channel(0));
        let cancellable = config.clone().cancel_with(cancel.clone());
        let job = std::thread::spawn(move || total(Channel::new(numbers), &cancellable));
        sender.send(1).unwrap();
        cancel.cancel();
        assert_eq!(without_hanging(|| job.join().unwrap()).unwrap_err().kind(), ErrorKind::Cancelled);

        let (sender, numbers) = mpsc::channel();
        (0..300).for_each(|number| sender.send(number).unwrap());
        let job = Job::map(Channel::new(numbers), |_: u64, _: &u64, _: &mut Emitter<(), ()>| Err("no".into()));
        assert_eq!(without_hanging(move || job.run(&config).err()).unwrap().kind(), ErrorKind::User);
    }
}

#[test]
fn an_endless_job_leaves_room_for_other_jobs_and_for_the_pools_own_work() {
    let (pool, cancel) = (pool(2), Cancel::default());
    let config = config().pool(pool.clone());
    let (started, has_started) = mpsc::channel();
    let cancellable = config.clone().cancel_with(cancel.clone());
    let note = move |nth: u64, _: &u64, _: &mut Emitter<(), ()>| {
        if nth == 10_000 { Ok(started.send(())?) } else { Ok(()) }
    };
    let endless = Job::map(Records::new(std::iter::repeat(1)), note);
    let endless = std::thread::spawn(move || endless.run(&cancellable).err());
    has_started.recv().unwrap();
    without_hanging(move || {
        assert_eq!(pool.broadcast(|thread| thread.index()), [0, 1]);
        for count in [10, 50_000] {
            assert_eq!(total(Records::new(0..count), &config).unwrap(), (0..count).sum::<u64>());
        }
    });
    cancel.cancel();
    assert_eq!(endless.join().unwrap().unwrap().kind(), ErrorKind::Cancelled);
}

#[test]
fn tasks_run_side_by_side_on_the_pool_and_may_use_it_themselves() {
    without_hanging(|| {
        let (pool, on_pool, both) = (pool(2), &AtomicBool::new(false), &Barrier::new(2));
        let squares = |nth: u64, number: &u64, out: &mut Emitter<u64, u64>| {
            if nth == 0 || nth == 256 {
                both.wait();
            }
            on_pool.fetch_or(rayon::current_thread_index().is_some(), SeqCst);
            out.emit(number, (0..*number).into_par_iter().map(|below| 2 * below + 1).sum::<u64>())
        };
        let config = config().pool(pool).always_spill(true).max_fan_in(2);
        let pairs = Job::map(Records::new(0..3000), squares).reduce(Identity).run(&config).unwrap();
        assert!(pairs.map(Result::unwrap).eq((0..3000).map(|number| (number, number * number))));
        assert!(on_pool.load(SeqCst));
    });
}

#[test]
fn jobs_take_turns_at_a_shared_budget_and_give_it_back() {
    let (budget, running, most) = (&Budget::new(80 << 20), &AtomicUsize::new(0), &AtomicUsize::new(0));
    let config = &Config::new().share(budget);
    let count = |_: u64, _: &u8, _: &mut Emitter<(), ()>| {
        most.fetch_max(running.fetch_add(1, SeqCst) + 1, SeqCst);
        assert!(budget.free() <= 48 << 20);
        std::thread::sleep(Duration::from_millis(20));
        running.fetch_sub(1, SeqCst);
        Ok(())
    };
    std::thread::scope(|scope| {
        (0..6).for_each(|_| drop(scope.spawn(|| Job::map(Records::new([0]), count).run(config).unwrap().count())));
    });
    assert!((1..=2).contains(&most.load(SeqCst)) && budget.free() == budget.limit());

    let mut sorter = Sorter::<u8, ()>::new(&config.clone().memory(64 << 20));
    sorter.push(1, ()).unwrap();
    assert_eq!(budget.free(), 16 << 20);
    let cancel = Cancel::default();
    cancel.cancel();
    assert_eq!(
        total(Records::new(0..9), &config.clone().cancel_with(cancel)).unwrap_err().kind(),
        ErrorKind::Cancelled
    );
    assert_eq!(total(Records::new(0..9), &config.clone().memory(81 << 20)).unwrap_err().kind(), ErrorKind::Budget);
    drop(sorter);
    assert_eq!(total(Records::new(0..9), config).unwrap(), 36);
}

#[test]
#[cfg(target_os = "linux")]
fn records_that_own_heap_data_stay_within_the_budget() {
    struct Document(String);

    // The peak is the whole process's, so each case runs in one of its own.
    let Ok(case) = std::env::var("HEAP_CASE") else {
        for case in ["measured", "later", "weighed"] {
            let mut alone = std::process::Command::new(std::env::current_exe().unwrap());
            let ended = alone.arg("records_that_own_heap_data").env("HEAP_CASE", case).output().unwrap();
            let log = String::from_utf8_lossy(&ended.stdout);
            assert!(ended.status.success() && log.contains("1 passed"), "{case}: {log}");
        }
        return;
    };
    let small = if case == "later" { 50_000 } else { 0 };
    let size = move |number| if number < small { 10 } else { 64 << 10 };
    let mut documents = Records::new((0..small + 6000).map(|number| Document("x".repeat(size(number)))));
    if case == "weighed" {
        documents = documents.weighed_by(|document: &Document| document.0.len());
    }
    let length = |_: u64, document: &Document, out: &mut Emitter<(), usize>| out.emit((), document.0.len());
    let mut sums = Job::map(documents, length).reduce(Sum).run(&Config::new().memory(64 << 20).threads(2)).unwrap();
    assert_eq!(sums.next().unwrap().unwrap().1, (0..small + 6000).map(size).sum::<usize>());
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let peak: usize = status.split("VmHWM:").nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap();
    println!("peak {peak} KiB");
    assert!(peak < 64 << 10, "{peak} KiB");
}

#[test]
fn advice_names_a_method_and_no_option() {
    let nowhere = config().always_spill(true).temp_dir(crate::common::Dir::new().join("gone"));
    let error = total(Records::new(0..9), &nowhere).unwrap_err();
    assert!(error.to_string().ends_with("another folder with Config::temp_dir"), "{error}");
    assert!(error.for_command_line().to_string().ends_with("another folder with -T"));
}

#[test]
fn the_library_respells_options_and_not_the_users_text() {
    for (message, expected) in [
        ("--right-by needs as many columns as --by has", "`right_by` needs as many columns as `by` has"),
        ("the result's rows; say --header, or --near", "the result's rows; say Table::header(true), or `near`"),
        ("cannot open ./report--format.txt: gone", "cannot open ./report--format.txt: gone"),
        ("cannot open --format: gone", "cannot open --format: gone"),
        ("'é --quotes b' is no i32; lower --memory", "'é --quotes b' is no i32; lower Config::memory"),
        ("at the key \"--memory\"", "at the key \"--memory\""),
    ] {
        assert_eq!(millrace::Error::usage(message).to_string(), expected);
    }
}

#[test]
fn a_job_does_not_wait_for_ever_for_results_that_nobody_reads() {
    let budget = Budget::new(64 << 20);
    let config = Config::new().share(&budget);
    let sorts: Vec<_> = (0..6).map(|_| millrace::sort(&config, [3, 1, 2]).unwrap()).collect();
    assert!(sorts.into_iter().all(|sorted| sorted.map(Result::unwrap).eq([1, 2, 3])));

    let echo = |_: u64, number: &u64, out: &mut Emitter<u64, ()>| out.emit(number, ());
    let mut streams = [(); 2].map(|()| Job::map(Records::new(0u64..), echo).stream(&config));
    assert!(streams.iter_mut().all(|stream| stream.next().unwrap().unwrap().0 == 0));
    let error = total(Records::new(0..9), &config).unwrap_err();
    assert!(error.kind() == ErrorKind::Budget && error.to_string().contains("nobody has read"), "{error}");
    drop(streams);
    assert_eq!(total(Records::new(0..9), &config).unwrap(), 36);
}
