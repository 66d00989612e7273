// Decodes a terrain tile and samples its surface. Needs nothing but C# 7.3 and System, so it can be
// dropped into a Unity or Godot project. Metres: x east, y north, height up.

using System;

namespace TerrainApi.V1
{
    /// <summary>The ground between four samples. Cast the server's World.surface to this.</summary>
    public enum TileSurface
    {
        /// <summary>The same as MainDiagonal.</summary>
        Unspecified = 0,
        /// <summary>Two triangles that share the edge from (0, 0) to (1, 1).</summary>
        MainDiagonal = 1,
        /// <summary>Two triangles that share the edge from (1, 0) to (0, 1).</summary>
        AntiDiagonal = 2,
        /// <summary>A bilinear patch.</summary>
        Bilinear = 3,
    }

    /// <summary>One tile's heights, and where they lie.</summary>
    public sealed class TerrainTile
    {
        private readonly float[] heights;
        private readonly long firstColumn, firstRow;
        private readonly double spacing;
        private readonly TileSurface surface;

        /// <summary>Takes decoded heights, the key's x and y, and the Tile's own spacing.</summary>
        public TerrainTile(float[] heights, int keyX, int keyY, double spacing, TileSurface surface)
        {
            this.heights = heights ?? throw new ArgumentNullException(nameof(heights));
            this.spacing = spacing;
            this.surface = surface;
            Size = (int)Math.Sqrt(heights.Length);
            firstColumn = (long)keyX * (Size - 1);
            firstRow = (long)keyY * (Size - 1);
        }

        /// <summary>Samples along a side.</summary>
        public int Size { get; }

        /// <summary>The sample in a column and a row, counted from the south-west corner.</summary>
        public float this[int column, int row] => heights[row * Size + column];

        /// <summary>The x or y of the key of the tile that holds a coordinate.</summary>
        public static int KeyAt(double coordinate, int tileCells, double spacing) =>
            (int)Math.Floor(Math.Floor(coordinate / spacing) / tileCells);

        /// <summary>The ground's height at a world position. False if this tile does not hold it.</summary>
        public bool TryGetHeight(double x, double y, out float height)
        {
            double column = Math.Floor(x / spacing), row = Math.Floor(y / spacing);
            double i = column - firstColumn, j = row - firstRow;
            bool inside = i >= 0 && i < Size - 1 && j >= 0 && j < Size - 1;
            height = inside ? (float)Interpolate((int)i, (int)j, x / spacing - column, y / spacing - row) : 0;
            return inside;
        }

        // Keep the order of these operations, to get the server's bits.
        private double Interpolate(int i, int j, double u, double v)
        {
            double h00 = this[i, j], h10 = this[i + 1, j], h01 = this[i, j + 1], h11 = this[i + 1, j + 1];
            switch (surface)
            {
                case TileSurface.Bilinear:
                    double south = h00 + (h10 - h00) * u, north = h01 + (h11 - h01) * u;
                    return south + (north - south) * v;
                case TileSurface.AntiDiagonal:
                    return u + v <= 1
                        ? h00 + (h10 - h00) * u + (h01 - h00) * v
                        : h11 + (h01 - h11) * (1 - u) + (h10 - h11) * (1 - v);
                default:
                    return u >= v
                        ? h00 + (h10 - h00) * u + (h11 - h10) * v
                        : h00 + (h11 - h01) * u + (h01 - h00) * v;
            }
        }

        /// <summary>Decodes HEIGHT_ENCODING_F32.</summary>
        public static float[] DecodeF32(byte[] data)
        {
            var heights = new float[Buffer.ByteLength(data) / 4];
            Buffer.BlockCopy(data, 0, heights, 0, 4 * heights.Length);
            return heights;
        }

        /// <summary>Decodes HEIGHT_ENCODING_U16, given the World's min_height and max_height.</summary>
        public static float[] DecodeU16(byte[] data, double minHeight, double maxHeight)
        {
            var heights = new float[Buffer.ByteLength(data) / 2];
            for (int n = 0; n < heights.Length; n++)
                heights[n] = (float)(minHeight + BitConverter.ToUInt16(data, 2 * n) / 65535.0 * (maxHeight - minHeight));
            return heights;
        }

        /// <summary>Decodes HEIGHT_ENCODING_PACKED.</summary>
        public static float[] DecodePacked(byte[] data)
        {
            int size = BitConverter.ToUInt16(data, 2), cells = size - 1;
            if (BitConverter.ToUInt16(data, 0) != 1 || size < 2 || size > 513)
                throw new FormatException("This is not a packed tile of format 1.");
            int edge = (2 * cells + 127) / 128, across = (cells + 15) / 16;
            int[] codes = ReadCodes(data, edge + across * ((cells + 7) / 8));

            int[] diff = new int[size * size], whole = new int[size * size];
            whole[0] = BitConverter.ToInt32(data, 4);
            for (int n = 1; n < whole.Length; n++)
            {
                int i = n % size, j = n / size, slot, guess;
                int near = (i > 1 ? diff[n - 1] : 0) + (j > 1 ? diff[n - size] : 0);
                if (j == 0) (slot, guess) = (i - 1, whole[n - 1]);
                else if (i == 0) (slot, guess) = (cells + j - 1, whole[n - size]);
                else
                {
                    slot = 128 * (edge + (j - 1) / 8 * across + (i - 1) / 16) + (j - 1) % 8 * 16 + (i - 1) % 16;
                    guess = whole[n - 1] + whole[n - size] - whole[n - size - 1];
                    near = (near + 1) >> 1;
                }
                diff[n] = ((codes[slot] >> 1) ^ -(codes[slot] & 1)) + (data[16 + slot / 128] >= 128 ? near : 0);
                whole[n] = guess + diff[n];
            }
            double step = BitConverter.ToDouble(data, 8);
            return Array.ConvertAll(whole, steps => (float)(steps * step));
        }

        private static int[] ReadCodes(byte[] data, int groups)
        {
            int[] codes = new int[128 * groups], unfinished = new int[128 * groups];
            int at = 16 + groups, left = 0;
            for (int group = 0; group < groups; group++)
            {
                int planes = (data[16 + group] & 127) - 1;
                for (int n = 0; n < 128 && planes >= 0; n++)
                    unfinished[left++] = 128 * group + n;
                for (int plane = 0; plane < planes; plane++, at += 16)
                    for (int n = 0; n < 128; n++)
                        codes[128 * group + n] |= (data[at + n / 8] >> n % 8 & 1) << plane;
            }
            while (left > 0)
            {
                int more = 0;
                for (int n = 0; n < left; n++)
                {
                    int slot = unfinished[n], bit = data[at + n / 8] >> n % 8 & 1;
                    codes[slot] += bit << ((data[16 + slot / 128] & 127) - 1);
                    unfinished[more] = slot;
                    more += bit;
                }
                (at, left) = (at + (left + 7) / 8, more);
            }
            return codes;
        }
    }
}
