"""A composition function on Crossplane's Python SDK that uses every part of the protocol.

The composite's `spec.behaviour` makes it misbehave.
"""

import argparse
import asyncio
import datetime

import grpc
from crossplane.function import request, resource, response, runtime
from crossplane.function.proto.v1 import run_function_pb2 as fnv1
from crossplane.function.proto.v1beta1 import run_function_pb2_grpc as grpcv1beta1


class Function:
    async def RunFunction(
        self, req: fnv1.RunFunctionRequest, context: grpc.aio.ServicerContext
    ) -> fnv1.RunFunctionResponse:
        composite = resource.struct_to_dict(req.observed.composite.resource)
        settings = resource.struct_to_dict(req.input)
        rsp = response.to(req, ttl=datetime.timedelta(seconds=settings.get("ttlSeconds", 90)))
        match composite["spec"].get("behaviour"):
            case "fatal":
                rsp.desired.Clear()
                response.fatal(rsp, "the size is unheard of")
                return rsp
            case "raise":
                raise RuntimeError("a bug in the function")
            case "hang":
                await asyncio.Event().wait()
            case "restless":
                rsp.context["next"] = name = resource.struct_to_dict(req.context).get("next", "") + "x"
                response.require_resources(rsp, "region", "v1", "ConfigMap", match_name=name)
                return rsp

        namespace = settings["namespace"]
        response.require_resources(rsp, "region", "v1", "ConfigMap", match_name="region", namespace=namespace)
        response.require_resources(rsp, "zones", "v1", "ConfigMap", match_labels={"zone": "yes"}, namespace=namespace)
        response.require_resources(rsp, "absent", "v1", "ConfigMap", match_name="absent", namespace=namespace)
        response.require_schema(rsp, "own", composite["apiVersion"], composite["kind"])
        response.require_schema(rsp, "unknown", "nowhere.example.org/v1", "Nothing")
        if "region" not in req.required_resources:
            return rsp

        schema = request.get_required_schema(req, "own")
        zones = request.get_required_resources(req, "zones")
        report = {
            "region": request.get_required_resource(req, "region")["data"]["name"],
            "zones": ",".join(sorted(zone["metadata"]["name"] for zone in zones)),
            "absent": str(len(req.required_resources["absent"].items)),
            "sizeType": schema["properties"]["spec"]["properties"]["size"]["type"],
            "unknownSchema": str(request.get_required_schema(req, "unknown")),
            "greeting": resource.struct_to_dict(req.context).get("greeting", ""),
            "client": b"".join(context.auth_context().get("x509_common_name", [])).decode(),
            "hasDeadline": str(context.time_remaining() is not None),
            "knowsSchemas": str(request.has_capability(req, fnv1.CAPABILITY_REQUIRED_SCHEMAS)),
        }
        body = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "report", "namespace": namespace}}
        resource.update(rsp.desired.resources["report"], body | {"data": report})
        rsp.desired.resources["report"].ready = fnv1.READY_TRUE
        token = request.get_credentials(req, "api").data["token"]
        rsp.desired.composite.connection_details["password"] = token.encode()
        rsp.context["answer"] = 42
        response.warning(rsp, "the disk is nearly full")
        response.set_conditions(rsp, resource.Condition("Inspected", "True", "Looked", "all is well"))
        rsp.conditions[0].target = fnv1.TARGET_COMPOSITE_AND_CLAIM
        return rsp


async def serve_beta_only(address: str) -> None:
    server = grpc.aio.server()
    grpcv1beta1.add_FunctionRunnerServiceServicer_to_server(runtime.BetaFunctionRunner(Function()), server)
    server.add_insecure_port(address)
    await server.start()
    await server.wait_for_termination()


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("address")
    parser.add_argument("--tls")
    parser.add_argument("--beta-only", action="store_true")
    args = parser.parse_args()
    if args.beta_only:
        asyncio.run(serve_beta_only(args.address))
    else:
        runtime.serve(Function(), args.address, creds=runtime.load_credentials(args.tls), insecure=not args.tls)


if __name__ == "__main__":
    main()
