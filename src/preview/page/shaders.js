// The 3D view's shaders. The area is a block one unit across, with x east, y north and z up.

/** Each vertex finds its own sample. An outer ring of them hangs down to the floor, as the walls. */
export const VERTEX = `#version 300 es
uniform highp sampler2D heights;
uniform vec2 corner;       // of the south-west sample
uniform float cell;        // between samples
uniform vec2 vertical;     // z = (height - vertical.x) * vertical.y
uniform float floorLevel;
uniform vec3 camera;       // yaw, pitch, and the canvas's width over its height
uniform float pointSize;   // 0 for a surface
out vec2 uv;
out vec3 place;
out float wall;

const float DISTANCE = 2.1;

void main() {
  ivec2 size = textureSize(heights, 0);
  int ring = pointSize > 0.0 ? 0 : 1;
  int columns = size.x + 2 * ring;
  ivec2 wanted = ivec2(gl_VertexID % columns, gl_VertexID / columns) - ring;
  ivec2 index = clamp(wanted, ivec2(0), size - 1);
  // A point cloud shows every third sample, so that there are gaps to see through.
  bool skipped = ring == 0 && size.x > 200 && (index.x % 3 != 0 || index.y % 3 != 0);
  wall = index == wanted ? 0.0 : 1.0;
  float z = (texelFetch(heights, index, 0).r - vertical.x) * vertical.y;
  place = vec3(corner + vec2(index) * cell, mix(z, floorLevel, wall));
  uv = vec2(float(index.x) + 0.5, float(size.y - index.y) - 0.5) / vec2(size);

  vec2 turn = vec2(cos(camera.x), sin(camera.x));
  vec2 tilt = vec2(cos(camera.y), sin(camera.y));
  float right = place.x * turn.x - place.y * turn.y;
  float ahead = place.x * turn.y + place.y * turn.x;
  float up = ahead * tilt.y + place.z * tilt.x + 0.05;
  float depth = DISTANCE + ahead * tilt.x - place.z * tilt.y;
  vec2 lens = 2.9 * vec2(1.0 / camera.z, 1.0) * min(camera.z, 1.3);
  gl_Position = vec4(vec2(right, up) * lens, skipped ? 2.0 * depth : depth - 0.4, depth);
  gl_PointSize = max(pointSize * DISTANCE / depth, 1.0);
}`;

export const FRAGMENT = `#version 300 es
precision highp float;
uniform sampler2D colors;
uniform float pointSize;
uniform float shading;     // how much light to add to what the colours already have
in vec2 uv;
in vec3 place;
in float wall;
out vec4 color;

void main() {
  vec3 ground = texture(colors, uv).rgb;
  if (pointSize > 0.0) {
    if (length(gl_PointCoord - 0.5) > 0.5) discard;
    color = vec4(ground * 1.15, 1.0);
    return;
  }
  vec3 normal = normalize(cross(dFdx(place), dFdy(place)));
  float light = dot(normal, normalize(vec3(-1.0, 1.0, 1.4)));
  vec3 rock = vec3(0.27, 0.24, 0.23) * (1.0 + 0.5 * light) * (1.15 - 0.5 * wall);
  color = vec4(wall > 0.0 ? rock : ground * (1.0 + shading * (light - 0.7)), 1.0);
}`;
