//! The methods that the server knows.

/// The full name of the terrain service.
pub(super) const SERVICE: &str = "terrain.v1.TerrainService";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Method {
    ListWorlds,
    GetWorld,
    GetTile,
    StreamTiles,
    FollowViewers,
    SampleHeights,
    SampleFields,
    CastRays,
    FindPoint,
    HealthCheck,
    HealthWatch,
    Reflection,
    Unknown,
}

/// The most bytes in a request message, and the field that makes one large.
#[derive(Clone, Copy)]
pub(super) struct RequestLimit {
    pub bytes: usize,
    pub field: &'static str,
}

impl Method {
    const TERRAIN: [Self; 9] = [
        Self::SampleHeights,
        Self::GetTile,
        Self::CastRays,
        Self::SampleFields,
        Self::FindPoint,
        Self::StreamTiles,
        Self::FollowViewers,
        Self::GetWorld,
        Self::ListWorlds,
    ];

    pub fn from_path(path: &str) -> Self {
        let parts = path.strip_prefix('/').and_then(|path| path.split_once('/'));
        match parts.unwrap_or_default() {
            (SERVICE, name) => (Self::TERRAIN.into_iter())
                .find(|method| method.name() == name)
                .unwrap_or(Self::Unknown),
            ("grpc.health.v1.Health", "Watch") => Self::HealthWatch,
            ("grpc.health.v1.Health", _) => Self::HealthCheck,
            (_, "ServerReflectionInfo") => Self::Reflection,
            _ => Self::Unknown,
        }
    }

    /// Its name in the proto, and its label in metrics and logs.
    pub fn name(self) -> &'static str {
        match self {
            Self::ListWorlds => "ListWorlds",
            Self::GetWorld => "GetWorld",
            Self::GetTile => "GetTile",
            Self::StreamTiles => "StreamTiles",
            Self::FollowViewers => "FollowViewers",
            Self::SampleHeights => "SampleHeights",
            Self::SampleFields => "SampleFields",
            Self::CastRays => "CastRays",
            Self::FindPoint => "FindPoint",
            Self::HealthCheck | Self::HealthWatch => "Health",
            Self::Reflection => "Reflection",
            Self::Unknown => "Unknown",
        }
    }

    pub fn is_health(self) -> bool {
        matches!(self, Self::HealthCheck | Self::HealthWatch)
    }

    /// Whether it replies with a stream.
    pub fn is_stream(self) -> bool {
        use Method::*;
        matches!(self, StreamTiles | FollowViewers | HealthWatch | Reflection)
    }

    /// `None` outside `TerrainService`. Decoding can multiply a message's size many times, so each
    /// limit is not far above the largest valid request.
    pub fn request_limit(self) -> Option<RequestLimit> {
        let (kibibytes, field) = match self {
            Self::ListWorlds | Self::GetWorld | Self::GetTile | Self::FindPoint => (64, "request"),
            Self::StreamTiles => (2048, "keys"),
            Self::FollowViewers => (4096, "viewers"),
            Self::SampleHeights | Self::SampleFields => (4096, "x"),
            Self::CastRays => (4096, "rays"),
            _ => return None,
        };
        let bytes = kibibytes << 10;
        Some(RequestLimit { bytes, field })
    }
}
