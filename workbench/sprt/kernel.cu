// Simulated trials, one per thread. This uses the same random words and the same operations as
// kernel.py, whose comments explain them, so compile it without fused multiply-add. It includes no
// header, and is also valid C++ for the host once the CUDA qualifiers and thread indices exist.

struct Plan {
    double max_samples, p, low, high, keep_rate, centre, threshold_scale, query_scale;
    double growth, s, low_log_term, high_log_term, gaussian, paired, rescaled;
};
struct Words { unsigned int x0, x1, x2, x3; };
struct Sides { double low, high; };
struct Trial { unsigned int number, key0, key1; };

enum Purpose { STEPS, ANGLES, THRESHOLDS };
#define WORD 4294967296.0
#define PI 3.141592653589793

__device__ inline Words philox(unsigned int position, Purpose purpose, Trial trial) {
    Words w = {position, (unsigned int)purpose, trial.number, 0u};
    for (int round = 0; round < 10; ++round) {
        const unsigned long long first = 0xD2511F53ull * w.x0, second = 0xCD9E8D57ull * w.x2;
        w.x0 = (unsigned int)(second >> 32) ^ w.x1 ^ trial.key0;
        w.x1 = (unsigned int)second;
        w.x2 = (unsigned int)(first >> 32) ^ w.x3 ^ trial.key1;
        w.x3 = (unsigned int)first;
        trial.key0 += 0x9E3779B9u;
        trial.key1 += 0xBB67AE85u;
    }
    return w;
}

// Leaves this step's observation word in x0 and its noise word in x1. Four words last two steps.
__device__ inline Words next_step(Words w, int done, Trial trial) {
    if (done % 2 == 0) return philox(done / 2, STEPS, trial);
    w.x0 = w.x2;
    w.x1 = w.x3;
    return w;
}

__device__ inline double exponential(unsigned int word) {
    return -log(((word >> 1) + 0.5) / (WORD / 2));
}

__device__ inline Sides unit_noise(const Plan& plan, unsigned int word, unsigned int angle_word) {
    Sides noise;
    if (plan.gaussian == 0) {
        noise.low = noise.high = (word & 1) ? -exponential(word) : exponential(word);
        return noise;
    }
    const double radius = sqrt(2 * exponential(word));
    const double angle = (angle_word + 0.5) * (2 * PI / WORD);
    noise.low = radius * cos(angle);
    noise.high = plan.paired != 0 ? radius * sin(angle) : noise.low;
    return noise;
}

__device__ inline Sides corrections(const Plan& plan, int step) {
    const double step_term = plan.growth != 0 ? plan.s * log((double)step) : 0.0;
    Sides margin = {step_term + plan.low_log_term, step_term + plan.high_log_term};
    margin.low = plan.growth * (plan.gaussian != 0 ? sqrt(margin.low) : margin.low);
    margin.high = plan.growth * (plan.gaussian != 0 ? sqrt(margin.high) : margin.high);
    return margin;
}

__device__ inline int interval_trial(
    const Plan& plan, Trial trial, const double* noise_bounds, const unsigned char* stream
) {
    const long long kept_below = (long long)(plan.keep_rate * WORD + 0.5);
    const long long one_below = (long long)(plan.keep_rate * plan.p * WORD + 0.5);
    const int max_samples = (int)plan.max_samples;
    Words w = philox(0, THRESHOLDS, trial);
    Sides z = unit_noise(plan, w.x0, w.x1);
    z.low *= plan.threshold_scale;
    z.high *= plan.threshold_scale;
    Sides margin = z;
    int ones = 0, kept = 0;
    for (int done = 0; done < max_samples; ++done) {
        w = next_step(w, done, trial);
        kept += w.x0 < kept_below;
        ones += stream ? (w.x0 < kept_below && stream[done] != 0) : w.x0 < one_below;
        const double total = ones - plan.centre * kept;
        Sides gap = {plan.low + total, plan.high - total};
        if (plan.rescaled != 0) {
            if (kept == 0) continue;
            const double weight = (done + 1) / (plan.keep_rate * kept);
            gap.low *= weight;
            gap.high *= weight;
        }
        if (noise_bounds[w.x1 >> 24] < fmin(gap.low + margin.low, gap.high + margin.high))
            continue;
        margin = corrections(plan, done + 1);
        margin.low += z.low;
        margin.high += z.high;
        const unsigned int angle_word = plan.gaussian != 0 ? philox(done, ANGLES, trial).x0 : 0u;
        const Sides y = unit_noise(plan, w.x1, angle_word);
        if (plan.query_scale * y.low <= -(gap.low + margin.low)) return 2 * (done + 1);
        if (plan.query_scale * y.high >= gap.high + margin.high) return 2 * (done + 1) + 1;
    }
    return 0;
}

__device__ inline int batch_trial(
    const Plan& plan, Trial trial, const long long* scores, int size, const unsigned char* stream
) {
    const long long one_below = (long long)(plan.p * WORD + 0.5);
    const double shift = log(2 / (1 + exp(-1 / plan.query_scale)));
    const int max_samples = (int)plan.max_samples;
    Words w = {0u, 0u, 0u, 0u};
    long long total = 0;
    int ones = 0, filled = 0;
    for (int done = 0; done < max_samples; ++done) {
        w = next_step(w, done, trial);
        ones += stream ? stream[done] != 0 : w.x0 < one_below;
        if (++filled < size) continue;
        const long long noise = (long long)((exponential(w.x1) + shift) * plan.query_scale);
        const long long count = (w.x1 & 1) ? ones - noise : ones + noise;
        total += scores[count < 0 ? 0 : count > size ? size : count];
        ones = filled = 0;
        if (total <= -plan.low || total >= plan.high) return 2 * (done + 1) + (total > 0);
    }
    return 0;
}

extern "C" __global__ void run_trials(
    const Plan* shared_plan, unsigned int key0, unsigned int key1, const double* noise_bounds,
    const long long* scores, int score_count, const unsigned char* stream, int stream_length,
    unsigned int first, unsigned int trials, int* outcomes
) {
    const unsigned int index = blockIdx.x * blockDim.x + threadIdx.x;
    if (index >= trials) return;
    const Plan plan = *shared_plan;
    const Trial trial = {first + index, key0, key1};
    if (stream_length == 0) stream = 0;
    outcomes[index] = score_count > 0 ? batch_trial(plan, trial, scores, score_count - 1, stream)
                                      : interval_trial(plan, trial, noise_bounds, stream);
}
