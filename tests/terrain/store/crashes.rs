//! Three replicas write while they are killed, and while the database is too if
//! `TERRAIN_TEST_CRASH` is a program that kills and restarts it.

use std::env;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use terrain::edit::Operation;
use terrain::query::Ground;
use terrain::store::{Store, StoreError};

use super::{Database, batch};
use crate::saves::{disc, heights, key};

/// A replica's requests raise its own row of samples by a metre, one sample each.
fn place(replica: usize, request: usize) -> [f64; 2] {
    [request as f64, 5.0 * replica as f64]
}

/// Reports each request that is acknowledged, with its revision. It ends when nobody reads them.
#[tokio::test]
#[ignore = "the test below runs it as a process of its own"]
async fn replica() {
    let Ok(task) = env::var("TERRAIN_TEST_REPLICA") else {
        return;
    };
    let [replica, first, location] = Vec::from_iter(task.splitn(3, ' ')).try_into().unwrap();
    let realm = again(async || Store::open(location).await?.load("realm").await).await;
    for request in first.parse().unwrap().. {
        let edit = disc(
            Operation::Add { height: 1.0 },
            place(replica.parse().unwrap(), request),
            0.0,
            0.0,
        );
        let revision = again(async || {
            realm
                .apply(batch(&format!("{replica} {request}"), vec![edit.clone()]))
                .await
        })
        .await;
        println!("\nacknowledged {replica} {request} {revision}");
    }
}

async fn again<T>(call: impl AsyncFn() -> Result<T, StoreError>) -> T {
    for _ in 0..600 {
        match call().await {
            Err(StoreError::Unavailable(_)) => tokio::time::sleep(Duration::from_millis(50)).await,
            result => return result.unwrap(),
        }
    }
    panic!("the store has not come back");
}

struct Process(Child);

impl Process {
    fn start(
        replica: usize,
        first: usize,
        location: &str,
        reports: mpsc::Sender<[usize; 3]>,
    ) -> Self {
        let mut command = Command::new(env::current_exe().unwrap());
        command.args([
            "store::crashes::replica",
            "--exact",
            "--ignored",
            "--nocapture",
        ]);
        command.env(
            "TERRAIN_TEST_REPLICA",
            format!("{replica} {first} {location}"),
        );
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap())
            .lines()
            .map_while(Result::ok);
        let report = |line: String| {
            let numbers = line
                .strip_prefix("acknowledged ")?
                .split(' ')
                .flat_map(str::parse);
            Vec::from_iter(numbers).try_into().ok()
        };
        std::thread::spawn(move || lines.filter_map(report).try_for_each(|it| reports.send(it)));
        Self(child)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

#[tokio::test]
async fn kills_lose_no_acknowledged_edit_and_apply_none_twice() {
    let (database, mut random) = (Database::new().await, fastrand::Rng::with_seed(1));
    let (watcher, (sender, reports)) = (database.realm().await, mpsc::channel());
    let start = |replica, first| Process::start(replica, first, &database.location, sender.clone());
    let mut processes = [0, 1, 2].map(|replica| start(replica, 0));
    let mut acknowledged = [(); 3].map(|()| Vec::new());
    for round in 0..40 {
        for _ in 0..random.usize(1..30) {
            let [replica, request, revision] =
                reports.recv_timeout(Duration::from_secs(60)).unwrap();
            match acknowledged[replica].get(request) {
                Some(&first) => assert_eq!(revision, first, "a repeat has another answer"),
                None => acknowledged[replica].push(revision),
            }
        }
        if let Ok(crash) = env::var("TERRAIN_TEST_CRASH")
            && round % 4 == 0
        {
            assert!(Command::new(crash).status().unwrap().success());
        }
        let replica = random.usize(..3);
        processes[replica].0.kill().unwrap();
        processes[replica] = start(replica, acknowledged[replica].len().saturating_sub(2));
        again(async || watcher.catch_up().await).await;
    }
    drop(processes);

    // A killed replica's last commit may still be on its way. This waits for it.
    let last = again(async || watcher.apply(batch("last", vec![])).await).await;
    let (save, restarted) = (watcher.current(), database.realm().await.current());
    let (edited, own) = (Ground::new(&save), Ground::new(save.snapshot().world()));
    let mut applied = 0;
    for (replica, acknowledged) in acknowledged.iter().enumerate() {
        let rise =
            |[x, y]: [f64; 2]| (edited.height(x, y).unwrap() - own.height(x, y).unwrap()).round();
        let count = (0..)
            .take_while(|&request| rise(place(replica, request)) == 1.0)
            .count();
        assert!(
            count >= acknowledged.len() && rise(place(replica, count)) == 0.0,
            "replica {replica}, request {count}"
        );
        applied += count as u64;
    }
    assert_eq!(applied + 1, last);
    assert!((0..50).all(|x| heights(&save, key(x, 0, 0)) == heights(&restarted, key(x, 0, 0))));
}
