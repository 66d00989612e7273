//! `grpc.health.v1.Health`. tonic's own fails a `Watch` of an unknown service, which the protocol
//! says must stay open.

use futures_util::stream::{self, BoxStream, StreamExt};
use tokio::sync::watch;
use tonic::{Request, Response, Status};
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::{HealthCheckRequest, HealthCheckResponse, health_server};

use crate::proto::terrain_service_server::SERVICE_NAME;

/// Holds whether the server is serving.
pub(super) struct Health(pub watch::Receiver<bool>);

#[tonic::async_trait]
impl health_server::Health for Health {
    type WatchStream = BoxStream<'static, Result<HealthCheckResponse, Status>>;

    async fn check(
        &self,
        request: Request<HealthCheckRequest>,
    ) -> Result<Response<HealthCheckResponse>, Status> {
        match is_known(request.get_ref()) {
            true => Ok(Response::new(report(*self.0.borrow()))),
            false => Err(Status::not_found("no service has that name")),
        }
    }

    async fn watch(
        &self,
        request: Request<HealthCheckRequest>,
    ) -> Result<Response<Self::WatchStream>, Status> {
        if !is_known(request.get_ref()) {
            let unknown = HealthCheckResponse {
                status: ServingStatus::ServiceUnknown.into(),
            };
            return Ok(Response::new(
                stream::iter([Ok(unknown)]).chain(stream::pending()).boxed(),
            ));
        }
        let mut is_serving = self.0.clone();
        is_serving.mark_changed();
        let reports = stream::unfold(is_serving, async |mut is_serving| {
            is_serving.changed().await.ok()?;
            let report = report(*is_serving.borrow_and_update());
            Some((Ok(report), is_serving))
        });
        Ok(Response::new(reports.boxed()))
    }
}

fn is_known(request: &HealthCheckRequest) -> bool {
    ["", SERVICE_NAME].contains(&request.service.as_str())
}

fn report(is_serving: bool) -> HealthCheckResponse {
    let status = if is_serving {
        ServingStatus::Serving
    } else {
        ServingStatus::NotServing
    };
    HealthCheckResponse {
        status: status.into(),
    }
}
