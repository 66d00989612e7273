// Connect's gRPC-Web client for the service. It runs in Node and in a browser.

import { createFileRegistry, fromBinary } from "@bufbuild/protobuf";
import { FileDescriptorSetSchema } from "@bufbuild/protobuf/wkt";
import { createClient } from "@connectrpc/connect";
import { createGrpcWebTransport } from "@connectrpc/connect-web";

const HEIGHT_MODE_EXACT = 2;

/**
 * @param {string} baseUrl
 * @param {ArrayLike<number>} descriptors An encoded FileDescriptorSet.
 */
export function connect(baseUrl, descriptors) {
  const registry = createFileRegistry(fromBinary(FileDescriptorSetSchema, Uint8Array.from(descriptors)));
  return createClient(registry.getService("terrain.v1.TerrainService"), createGrpcWebTransport({ baseUrl }));
}

/**
 * The height function itself at each [x, y].
 * @param {ReturnType<typeof connect>} client
 * @param {number[][]} points
 * @returns {Promise<number[]>}
 */
export async function exactHeights(client, points) {
  const [x, y] = [0, 1].map((axis) => points.map((point) => point[axis]));
  return (await client.sampleHeights({ x, y, mode: HEIGHT_MODE_EXACT })).heights;
}
