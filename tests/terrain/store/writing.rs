//! What is written is what every replica reads, after restarts too.

use fastrand::Rng;
use futures_util::future::{join_all, try_join_all};
use terrain::query::Ground;
use terrain::store::{Batch, Store, StoreError};
use terrain::world::{Bundle, Overrides, World};

use super::{Database, batch};
use crate::saves::plain::Plain;
use crate::saves::replay::{RANGE, REACH, check_all};
use crate::saves::{crater, heights, key, random, world};

#[tokio::test]
async fn random_histories_match_a_plain_replay_on_every_replica_and_after_a_restart() {
    let (database, world) = (
        Database::new().await,
        world("tile_cells = 12\nspacing = 0.7"),
    );
    let store = database.open().await;
    store
        .create("realm", &world, RANGE.map(Some))
        .await
        .unwrap();
    let replicas = [
        store.load("realm").await.unwrap(),
        database.open().await.load("realm").await.unwrap(),
    ];
    let (mut random, mut plain) = (Rng::with_seed(1), Plain::new(&world, REACH, RANGE));
    for revision in 1..=40 {
        let edits: Vec<_> = (0..random.usize(..30))
            .map(|_| random::edit(&mut random, 30.0, &plain.objects))
            .collect();
        edits.iter().for_each(|edit| plain.apply(edit));
        assert_eq!(
            replicas[random.usize(..2)]
                .apply(batch("", edits))
                .await
                .unwrap(),
            revision
        );
    }
    let restarted = database.open().await.load("realm").await.unwrap();
    for replica in replicas.iter().chain([&restarted]) {
        let save = replica.catch_up().await.unwrap();
        assert_eq!(
            save.snapshot().fingerprint().to_string(),
            store.list().await.unwrap()[0].fingerprint
        );
        check_all(&mut random, &save, &plain);
    }
}

#[tokio::test]
async fn replicas_can_start_together_and_each_request_is_applied_once() {
    let database = Database::new().await;
    let replicas = join_all([(); 3].map(|()| database.realm())).await;
    // Every replica is sent every request twice, among batches that are refused.
    let send = async |n: usize| {
        let replica = &replicas[n % 3];
        assert!(
            replica
                .apply(batch("", vec![crater([f64::NAN; 2])]))
                .await
                .is_err()
        );
        let answer = replica
            .apply(batch(&format!("it's\0{}", n / 6), vec![crater([0.0; 2])]))
            .await?;
        assert!(replica.current().revision() >= answer);
        Ok::<_, StoreError>(answer)
    };
    let mut answers = try_join_all((0..360).map(send)).await.unwrap();
    answers.dedup();
    answers.sort_unstable();
    assert_eq!(answers, Vec::from_iter(1..=60));
    for replica in replicas {
        assert_eq!(
            Ground::new(&replica.catch_up().await.unwrap())
                .height(0.0, 0.0)
                .unwrap()
                .round(),
            (Ground::new(&world("")).height(0.0, 0.0).unwrap() - 240.0).round()
        );
    }
}

#[tokio::test]
async fn a_batch_for_another_revision_is_refused_unless_it_is_a_repeat() {
    let database = Database::new().await;
    let (one, other) = (database.realm().await, database.realm().await);
    let first = |id| Batch {
        expected_revision: Some(0),
        ..batch(id, vec![crater([0.0; 2])])
    };
    assert_eq!(one.apply(first("a")).await.unwrap(), 1);
    assert!(matches!(
        other.apply(first("b")).await,
        Err(StoreError::Conflict {
            expected: 0,
            actual: 1
        })
    ));
    assert_eq!(other.apply(first("a")).await.unwrap(), 1);
    assert_eq!(other.apply(batch("b", vec![])).await.unwrap(), 2);
}

#[tokio::test]
async fn a_save_keeps_its_worlds_files_seed_and_params() {
    let mut bundle = Bundle::new(
        "isle.toml",
        &b"include = ['parts/land.toml']\nparams.lift = { default = 0, min = 0, max = 9 }"[..],
    );
    bundle.insert(
        "parts/land.toml",
        &b"fields.height = 'lift + perlin(x, y, wavelength = 30)'"[..],
    );
    let overrides = Overrides {
        seed: Some(-7),
        params: [("lift".into(), 5.0)].into(),
    };
    let (database, world) = (
        Database::new().await,
        World::from_bundle(&bundle)
            .unwrap()
            .with(&overrides)
            .unwrap(),
    );
    database
        .open()
        .await
        .create("isle-1", &world, [None; 2])
        .await
        .unwrap();
    let save = database
        .open()
        .await
        .load("isle-1")
        .await
        .unwrap()
        .current();
    assert_eq!(save.snapshot().world().fingerprint(), world.fingerprint());
    assert!(
        heights(&save, key(0, 0, 0))
            .iter()
            .all(|height| (4.0..=6.0).contains(height))
    );
}

#[tokio::test]
async fn a_name_is_one_saves_until_it_is_deleted() {
    let database = Database::new().await;
    let (realm, store, same) = (
        database.realm().await,
        database.open().await,
        world("tile_cells = 16"),
    );
    realm
        .apply(batch("a", vec![crater([0.0; 2])]))
        .await
        .unwrap();
    let old = store.create("realm", &same, [None; 2]).await.unwrap();
    assert_eq!((old.revision, &*old.world), (1, "test"));
    for (world, heights) in [(&world(""), [None; 2]), (&same, [None, Some(50.0)])] {
        assert!(matches!(
            store.create("realm", world, heights).await,
            Err(StoreError::AlreadyExists(_))
        ));
    }
    store.delete("realm").await.unwrap();
    assert!(matches!(
        store.delete("realm").await,
        Err(StoreError::NotFound(_))
    ));
    let new = store.create("realm", &same, [None; 2]).await.unwrap();
    assert!(new.revision == 0 && new.fingerprint != old.fingerprint);
    assert!(matches!(
        realm.apply(batch("b", vec![])).await,
        Err(StoreError::NotFound(_))
    ));
    assert_eq!(store.list().await.unwrap(), [new]);
}

#[tokio::test]
async fn a_files_name_is_only_a_name() {
    let database = Database::sqlite();
    let path = database.folder.path().join("my saves?mode=memory#é%41.db");
    let store = Store::open(path.to_str().unwrap()).await.unwrap();
    store.create("realm", &world(""), [None; 2]).await.unwrap();
    store.close().await;
    let files = database
        .folder
        .path()
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    assert_eq!(Vec::from_iter(files), [path]);
}

#[tokio::test]
async fn a_replica_that_is_far_behind_writes_after_the_others() {
    let database = Database::new().await;
    let (busy, idle) = (database.realm().await, database.realm().await);
    try_join_all((0..1500).map(|_| busy.apply(batch("", vec![crater([0.0; 2])]))))
        .await
        .unwrap();
    assert_eq!(idle.apply(batch("", vec![])).await.unwrap(), 1501);
    assert!(heights(&idle.current(), key(0, 0, 0)) == heights(&busy.current(), key(0, 0, 0)));
}
