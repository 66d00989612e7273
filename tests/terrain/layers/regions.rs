use terrain::kernel::simd::InstructionSet;
use terrain::template::nearest_sites;

fn brute_force(sites: &[[u16; 2]], side: usize) -> Vec<u16> {
    let nearest = |n: usize| {
        let square = |[x, y]: [u16; 2]| {
            (n % side).abs_diff(x.into()).pow(2) + (n / side).abs_diff(y.into()).pow(2)
        };
        (0..sites.len())
            .min_by_key(|&id| square(sites[id]))
            .unwrap() as u16
    };
    (0..side * side).map(nearest).collect()
}

#[test]
fn regions_match_brute_force() {
    let mut random = fastrand::Rng::with_seed(1);
    // The last two crowd their sites into a corner, where many coincide and tie.
    for (side, count, spread) in [
        (1, 1, 1),
        (77, 3, 77),
        (256, 300, 256),
        (90, 2000, 90),
        (130, 200, 9),
        (40, 500, 30),
    ] {
        let sites: Vec<_> = (0..count)
            .map(|_| [0; 2].map(|_| random.u16(..spread)))
            .collect();
        let expected = brute_force(&sites, side);
        for set in InstructionSet::available() {
            assert!(
                set.scope(|| nearest_sites(&sites, side)) == expected,
                "{count} sites on {set}"
            );
        }
    }
}
