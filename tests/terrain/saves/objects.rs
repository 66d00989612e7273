//! Removing single objects.

use terrain::edit::{Edit, Operation};
use terrain::save::{Save, Settings};
use terrain::tile::{Object, objects};

use super::{disc, key, save_of, world};

fn fell(&Object { id, x, y, .. }: &Object) -> Edit {
    Edit {
        operation: Operation::RemoveObject { id, x, y },
        shape: None,
        falloff: 0.0,
    }
}

#[test]
fn a_felled_tree_stays_down_until_it_is_restored() {
    // A cell of this world holds many objects.
    let world = world("tile_cells = 4\nspacing = 50");
    let all = objects(&world, key(0, 0, 0), None).unwrap();
    let mut save = save_of(&world, vec![fell(&all[0]), fell(&all[0])]);
    assert_eq!(objects(&save, key(0, 0, 0), None).unwrap(), all[1..]);
    save.apply(vec![disc(
        Operation::Restore,
        [all[0].x, all[0].y],
        1.0,
        0.0,
    )])
    .unwrap();
    assert_eq!(objects(&save, key(0, 0, 0), None).unwrap(), all);
}

#[test]
fn an_object_that_is_not_there_is_refused_when_new_and_ignored_when_replayed() {
    let tree = objects(&world("seed = 1"), key(0, 0, 0), None).unwrap()[0];
    let other = world("seed = 2");
    let mut save = Save::new(other.clone(), Settings::default()).unwrap();
    let error = save.apply(vec![fell(&tree)]).unwrap_err();
    assert_eq!(error.field, "edits[0].remove_object");
    assert!(error.problem.contains(&tree.id.to_string()));
    save.replay(&[fell(&tree)]).unwrap();
    assert_eq!(
        objects(&save, key(0, 0, 0), None).unwrap(),
        objects(&other, key(0, 0, 0), None).unwrap()
    );
}
