//! Bad input, and stores that fail or are not what they were.

use terrain::store::{Store, StoreError};

use super::{Database, batch};
use crate::saves::{crater, heights, key, world};

fn refusal<T>(result: Result<T, StoreError>) -> String {
    result.err().expect("a refusal").to_string()
}

#[tokio::test]
async fn bad_names_and_edits_are_refused_and_named() {
    let database = Database::new().await;
    let (realm, store) = (database.realm().await, database.open().await);
    for name in [
        "",
        "../up",
        "-x",
        "a'; DROP TABLE terrain_saves",
        "a\0",
        &"a".repeat(129),
    ] {
        assert!(refusal(store.create(name, &world(""), [None; 2]).await).starts_with("name: "));
        assert!(refusal(store.load(name).await).starts_with("name: "));
    }
    assert_eq!(
        refusal(store.load("other").await),
        "no save is named \"other\""
    );
    assert!(
        refusal(realm.apply(batch(&"a".repeat(129), vec![])).await).starts_with("request_id: ")
    );
    assert!(
        refusal(
            realm
                .apply(batch("a", vec![crater([0.0; 2]), crater([f64::NAN; 2])]))
                .await
        )
        .starts_with("edits[1].circle.x: ")
    );
    assert_eq!(store.list().await.unwrap()[0].revision, 0);
}

#[tokio::test]
async fn a_write_that_fails_is_seen_by_nobody_and_can_be_sent_again() {
    let database = Database::new().await;
    let realm = database.realm().await;
    let before = heights(&realm.current(), key(0, 0, 0));
    // This row is in the way of the next revision's.
    database
        .execute("INSERT INTO terrain_batches SELECT id, 1, NULL, 'x' FROM terrain_saves")
        .await;
    let dig = || realm.apply(batch("a", vec![crater([5.0; 2])]));
    assert!(matches!(dig().await, Err(StoreError::Unavailable(_))));
    assert!(heights(&realm.catch_up().await.unwrap(), key(0, 0, 0)) == before);
    database.execute("DELETE FROM terrain_batches").await;
    assert_eq!(dig().await.unwrap(), 1);
}

#[tokio::test]
async fn a_restored_backup_is_noticed_even_when_its_revisions_are_used_again() {
    let database = Database::new().await;
    let realm = database.realm().await;
    realm
        .apply(batch("", vec![crater([0.0; 2])]))
        .await
        .unwrap();
    database
        .execute("DELETE FROM terrain_batches; UPDATE terrain_saves SET revision = 0, hash = 0")
        .await;
    let fresh = database.realm().await;
    for _ in 0..3 {
        assert!(matches!(realm.catch_up().await, Err(StoreError::Rewound)));
        assert!(matches!(
            realm.apply(batch("", vec![])).await,
            Err(StoreError::Rewound)
        ));
        fresh
            .apply(batch("", vec![crater([9.0; 2])]))
            .await
            .unwrap();
    }
}

#[tokio::test]
async fn a_log_with_a_gap_is_refused() {
    let database = Database::new().await;
    let realm = database.realm().await;
    for _ in 0..3 {
        realm
            .apply(batch("", vec![crater([0.0; 2])]))
            .await
            .unwrap();
    }
    database
        .execute("DELETE FROM terrain_batches WHERE revision = 2")
        .await;
    assert!(refusal(database.open().await.load("realm").await).contains("do not match their hash"));
}

#[tokio::test]
async fn a_store_from_a_later_release_or_another_file_is_refused_untouched() {
    let database = Database::sqlite();
    database.open().await.close().await;
    database
        .execute("UPDATE terrain_schema SET version = 2; PRAGMA journal_mode = DELETE")
        .await;
    let later = std::fs::read(&database.location).unwrap();
    for (contents, cause) in [
        (&later[..], "from a later release"),
        (&[b'x'; 5000], "not a database"),
    ] {
        std::fs::write(&database.location, contents).unwrap();
        assert!(refusal(Store::open(&database.location).await).contains(cause));
        assert!(std::fs::read(&database.location).unwrap() == contents);
    }
}
