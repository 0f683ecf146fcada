// The automaton of cudarc_stream, in plain CUDA. A cell moves on to the next state once enough cells nearby are in it.

constexpr int WIDTH = 640, HEIGHT = 360, STATES = 8, RANGE = 3, ENOUGH = 5;

struct Thread {
    int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
};

extern "C" __global__ void seed(unsigned char* cells) {
    const Thread at;
    if (at.x >= WIDTH || at.y >= HEIGHT) return;
    unsigned noise = at.y * WIDTH + at.x;
    for (int round = 0; round < 3; round++) noise = (noise ^ noise >> 15) * 0x9e3779b1u + 1;
    cells[at.y * WIDTH + at.x] = (noise >> 16) % STATES;
}

extern "C" __global__ void step(const unsigned char* cells, unsigned char* next) {
    const Thread at;
    if (at.x >= WIDTH || at.y >= HEIGHT) return;
    const int state = cells[at.y * WIDTH + at.x], following = (state + 1) % STATES;
    int ahead = 0;
    for (int y = at.y - RANGE; y <= at.y + RANGE; y++)
        for (int x = at.x - RANGE; x <= at.x + RANGE; x++)
            ahead += cells[(y + HEIGHT) % HEIGHT * WIDTH + (x + WIDTH) % WIDTH] == following;
    next[at.y * WIDTH + at.x] = ahead >= ENOUGH ? following : state;
}

extern "C" __global__ void paint(const unsigned char* cells, cudaSurfaceObject_t target, int width, int height) {
    const unsigned colours[STATES] = {0x30100c, 0x601838, 0x702888, 0x5848d8, 0x5098f8, 0xb0e8f8, 0xa8a048, 0x684818};
    const Thread at;
    if (at.x >= width || at.y >= height) return;
    const int state = cells[at.y * HEIGHT / height * WIDTH + at.x * WIDTH / width];
    surf2Dwrite(0xff000000u | colours[state], target, 4 * at.x, at.y);
}
