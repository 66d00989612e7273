//! The memory and the file descriptors that the system allows this process.

use std::path::Path;

use crate::server::Options;

/// Descriptors that connections leave for reading worlds, tokens and certificates.
const SPARE_DESCRIPTORS: usize = 32;

/// The memory limit of the process's control group, or else the machine's memory.
pub fn memory_limit() -> u64 {
    let mut system = sysinfo::System::new();
    system.refresh_memory();
    let machine = Some(system.total_memory()).filter(|&bytes| bytes > 0);
    let groups = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let limits = machine
        .into_iter()
        .chain(group_limit(&groups, Path::new("/sys/fs/cgroup")));
    limits.min().unwrap_or(u64::MAX)
}

/// The least limit of the process's group and those above it, in either version of cgroups.
///
/// A container may have its own group mounted as the root, where the walk up the path ends.
fn group_limit(groups: &str, mount: &Path) -> Option<u64> {
    let limit_in = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let (hierarchy, file) = match controllers {
            "" => ("", "memory.max"),
            _ if controllers.split(',').any(|name| name == "memory") => {
                ("memory", "memory.limit_in_bytes")
            }
            _ => return None,
        };
        let read = |group: &Path| {
            std::fs::read_to_string(mount.join(hierarchy).join(group).join(file)).ok()
        };
        let groups = Path::new(group.trim_start_matches('/')).ancestors();
        groups
            .filter_map(|group| read(group)?.trim().parse().ok())
            .min()
    };
    groups.lines().filter_map(limit_in).min()
}

/// Raises the limit on open files as far as the system lets it, and keeps connections within it.
pub fn fit_connections(options: &mut Options) {
    let Ok(limit) = rlimit::increase_nofile_limit(u64::MAX) else {
        return;
    };
    let (asked, limit) = (
        options.max_connections,
        usize::try_from(limit).unwrap_or(usize::MAX),
    );
    let room = limit.saturating_sub(SPARE_DESCRIPTORS);
    // Fewer connections need fewer guests, so this is done until they fit.
    options.max_connections = asked.min(room.max(1));
    while options.max_connections > 1 && options.max_connections + options.max_guests() > room {
        options.max_connections -= 1;
    }
    if options.max_connections < asked {
        let allowed = options.max_connections;
        tracing::warn!(
            "the hard limit of {limit} open files allows {allowed} connections, not --max-connections {asked}"
        );
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_limit_is_the_least_on_the_way_from_the_process_to_the_root() {
        let mount = tempfile::tempdir().unwrap();
        let write = |file: &str, text| {
            let path = mount.path().join(file);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        };
        write("system.slice/memory.max", "3000\n");
        write("system.slice/terrain.service/memory.max", "2000\n");
        write("system.slice/other.service/memory.max", "max\n");
        write("memory/memory.limit_in_bytes", "1000\n");
        for (groups, limit) in [
            ("0::/system.slice/terrain.service\n", Some(2000)),
            ("0::/system.slice/other.service\n", Some(3000)),
            ("0::/\n", None),
            ("5:cpu:/\n4:memory:/docker/abc\n0::/\n", Some(1000)),
        ] {
            assert_eq!(group_limit(groups, mount.path()), limit, "{groups}");
        }
    }
}
