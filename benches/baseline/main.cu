// The hand-written designs, driven line by line so that the benchmark can alternate them with the
// crate. Each request on stdin gets one line of JSON, with times in microseconds:
//
//   open DESIGN WIDTH HEIGHT FORMAT RING   replaces the current design
//   run FRAMES                             enqueues that many frames, then waits for the last
//   trips COUNT                            enqueues and awaits one frame at a time
//   check                                  compares the target with the last frame's pattern
#include <chrono>
#include <iostream>
#include <memory>
#include <string>

#include "floor.h"
#include "in_queue.h"
#include "pinned.h"
#include "simple.h"
#include "zero_copy.h"

static double now_us() {
    return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

static std::unique_ptr<Design> open_design(const Device& device, const Device& with_graphics) {
    std::string name, format;
    Shape shape;
    uint32_t ring;
    REQUIRE(std::cin >> name >> shape.width >> shape.height >> format >> ring);
    REQUIRE(shape.width > 0 && shape.width % 4 == 0 && shape.height > 0);
    REQUIRE(format == "rgba8" || format == "rgba16f");
    REQUIRE(ring > 0 && 2 * ring <= PresentPass::MAX_SOURCES);
    shape.half = format == "rgba16f";
    if (name == "hand-written") return std::make_unique<ZeroCopy>(device, shape, ring, ZeroCopy::Pass::Present);
    if (name == "hand-written-copy") return std::make_unique<ZeroCopy>(device, shape, ring, ZeroCopy::Pass::Copy);
    if (name == "hand-written-batch") return std::make_unique<Batched>(device, shape, ring);
    if (name == "hand-written-in-queue") return std::make_unique<InQueue>(device, shape, 1);
    if (name == "hand-written-4-times") return std::make_unique<InQueue>(device, shape, 4);
    if (name == "simple") return std::make_unique<Simple>(with_graphics, shape);
    if (name == "pinned") return std::make_unique<Pinned>(device, shape, ring);
    REQUIRE(name == "floor");
    return std::make_unique<Floor>(device, shape);
}

static uint32_t read_count() {
    uint32_t count;
    REQUIRE(std::cin >> count && count > 0);
    return count;
}

// Prints the time to enqueue and the time to finish, for each of `runs` runs.
static void time_runs(Design& design, uint32_t runs, uint32_t frames) {
    std::vector<double> enqueued(runs), finished(runs);
    for (uint32_t run = 0; run < runs; run++) {
        double start = now_us();
        design.enqueue(frames);
        enqueued[run] = now_us() - start;
        design.finish();
        finished[run] = now_us() - start;
    }
    printf(",\"runs\":[");
    for (uint32_t run = 0; run < runs; run++) printf("%s[%.3f,%.3f]", run ? "," : "", enqueued[run], finished[run]);
    printf("]");
}

int main() {
    Device device(false), with_graphics(true);
    std::unique_ptr<Design> design;
    // Kept from one check to the next, because host memory is slow to allocate.
    std::unique_ptr<HostBuffer> pixels;
    auto idle = [&] {
        CHECK(cudaDeviceSynchronize());
        CHECK(vkDeviceWaitIdle(device.handle));
        CHECK(vkDeviceWaitIdle(with_graphics.handle));
    };
    for (std::string request; std::cin >> request; fflush(stdout)) {
        printf("{\"version\":1");
        REQUIRE(design || request == "open");
        if (request == "open") {
            idle();
            design.reset();
            design = open_design(device, with_graphics);
        } else if (request == "run") {
            time_runs(*design, 1, read_count());
        } else if (request == "trips") {
            time_runs(*design, read_count(), 1);
        } else {
            REQUIRE(request == "check");
            const Device& owner = design->commands.device;
            size_t size = design->target.shape.bytes();
            if (!pixels || &pixels->device != &owner || pixels->size < size)
                pixels = std::make_unique<HostBuffer>(owner, size);
            printf(",\"wrong_pixels\":%zu", design->wrong_pixels(*pixels));
        }
        puts("}");
    }
    idle();
}
