//! Finds definitions that depend on themselves.

/// A graph's cycles, each as the edges that it follows: a node, and an index into its `edges`.
///
/// No cycle is left once their members are removed. Each node is reported at most once, so the
/// result is no longer than the graph.
pub fn cycles(edges: &[Vec<usize>]) -> Vec<Vec<(usize, usize)>> {
    #[derive(Clone, Copy, PartialEq)]
    enum State {
        New,
        /// On the current path, at this depth.
        Open(usize),
        Done,
    }
    let mut states = vec![State::New; edges.len()];
    let mut found = Vec::new();
    for root in 0..edges.len() {
        if states[root] != State::New {
            continue;
        }
        states[root] = State::Open(0);
        let mut path = vec![(root, 0)];
        while let Some(&(node, edge)) = path.last() {
            let depth = path.len();
            match edges[node].get(edge).map(|&next| (next, states[next])) {
                None => {
                    states[node] = State::Done;
                    path.pop();
                }
                Some((next, State::New)) => {
                    states[next] = State::Open(depth);
                    path.push((next, 0));
                }
                Some((_, State::Open(start))) => {
                    let cycle = path.split_off(start);
                    cycle
                        .iter()
                        .for_each(|&(member, _)| states[member] = State::Done);
                    found.push(cycle);
                }
                Some((_, State::Done)) => path[depth - 1].1 += 1,
            }
        }
    }
    found
}
