// Fetches tiles from a server, and compares their surface with the SampleHeights answers on stdin.

using System;
using System.Linq;
using System.Net.Http;
using System.Text.Json.Nodes;
using System.Threading.Tasks;
using TerrainApi.V1;

internal static class CheckTile
{
    private static async Task<int> Main()
    {
        int points = 0, wrong = 0;
        var http = new HttpClient();
        foreach (JsonNode test in JsonNode.Parse(Console.OpenStandardInput()).AsArray())
        {
            double spacing = (double)test["spacing"], low = (double)test["low"], high = (double)test["high"];
            var formats = new (string, double, Func<byte[], float[]>)[]
            {
                ("f32", 0, TerrainTile.DecodeF32),
                ("packed", (double)test["step"] / 2 + 1e-4, TerrainTile.DecodePacked),
                ("r16", (high - low) / 65535 / 2 + 1e-4, data => TerrainTile.DecodeU16(data, low, high)),
            };
            var expected = test["points"].AsArray().Select(p => (x: (double)p[0], y: (double)p[1], z: (double)p[2]));
            int keyX = TerrainTile.KeyAt(expected.First().x, (int)test["cells"], spacing);
            int keyY = TerrainTile.KeyAt(expected.First().y, (int)test["cells"], spacing);
            foreach (var (format, tolerance, decode) in formats)
            {
                byte[] data = await http.GetByteArrayAsync($"{test["url"]}/tiles/0/{keyX}/{keyY}.{format}");
                var tile = new TerrainTile(decode(data), keyX, keyY, spacing, (TileSurface)(int)test["surface"]);
                points += expected.Count();
                wrong += expected.Count(p => !(tile.TryGetHeight(p.x, p.y, out float z) && Math.Abs(z - p.z) <= tolerance));
                wrong += expected.Count(p => tile.TryGetHeight(p.x + tile.Size * spacing, p.y, out _));
            }
        }
        Console.WriteLine($"C#: {wrong} of {points} heights differ from SampleHeights");
        return wrong == 0 && points > 0 ? 0 : 1;
    }
}
