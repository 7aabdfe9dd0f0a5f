/* Checking index.bin, and finding its tracks. Its numbers are unsigned and little-endian.
 *
 *   Part    Bytes    Holds
 *   header  32       "EBLISTEN", the version, the CRC-32 of all that follows it, and the numbers
 *                    of tracks, of peaks, of pairs and of bytes of names (4 bytes each)
 *   tracks  12 each  its first peak, its duration in ms, and where its name starts (4 bytes each)
 *   peaks   6 each   its place (3 bytes), level (1) and pitch (2), by track and then by place
 *   pairs   4 each   its first peak (3 bytes) and how many peaks later its second is (1), in the
 *                    order that search.c needs
 *   names            UTF-8, each ended by a zero byte
 *
 * Everything that could lead outside the file is checked here, once, so that no other code needs
 * to. The checksum alone would catch accidents, but not a file that was made to do harm. */

#include "parts.h"

enum { HEADER_BYTES = 32, VERSION_AT = 8, CHECKSUM_AT = 12, COUNTS_AT = 16, MOST_PEAKS = 1 << 24 };

/* No track is nearly so dense. One that was could keep the listener busy for any length of time. */
enum { MOST_IN_A_BURST = 32, BURST_FRAMES = 16 };

static uint32_t crc32(const uint8_t *bytes, size_t size) {
    uint32_t table[16], crc = 0xFFFFFFFFu;
    for (uint32_t nibble = 0; nibble < 16; nibble++) {
        table[nibble] = nibble;
        for (int bit = 0; bit < 4; bit++) {
            table[nibble] = table[nibble] >> 1 ^ (table[nibble] & 1 ? 0xEDB88320u : 0);
        }
    }
    for (size_t at = 0; at < size; at++) {
        crc ^= bytes[at];
        crc = crc >> 4 ^ table[crc & 15];
        crc = crc >> 4 ^ table[crc & 15];
    }
    return ~crc;
}

static uint32_t first_peak(const earbench_index *index, uint32_t track) {
    return track < index->track_count ? read_u32(index->tracks + (size_t)TRACK_BYTES * track)
                                      : index->peak_count;
}

static bool are_tracks_sound(const earbench_index *index, uint32_t name_bytes) {
    if (first_peak(index, 0) != 0 || (name_bytes && index->names[name_bytes - 1])) {
        return false;
    }
    for (uint32_t track = 0; track < index->track_count; track++) {
        uint32_t first = first_peak(index, track), end = first_peak(index, track + 1);
        uint32_t name_at = read_u32(index->tracks + (size_t)TRACK_BYTES * track + 8);
        if (first > end || end > index->peak_count || name_at >= name_bytes) {
            return false;
        }
        for (uint32_t peak = first; peak < end; peak++) {
            int32_t place = stored_place(index, peak);
            bool is_in_order = peak == first || stored_place(index, peak - 1) <= place;
            bool is_sparse = peak - first < MOST_IN_A_BURST ||
                             stored_place(index, peak - MOST_IN_A_BURST) + BURST_FRAMES <= place;
            if (!is_in_order || !is_sparse || stored_pitch(index, peak) >= PITCH_STEPS) {
                return false;
            }
        }
    }
    return true;
}

static bool are_pairs_sound(const earbench_index *index) {
    for (uint32_t number = 0; number < index->pair_count; number++) {
        if (pair_at(index, number).second >= index->peak_count) {
            return false;
        }
    }
    return true;
}

earbench_status earbench_open_index(earbench_index *index, const uint8_t *bytes, size_t size) {
    for (size_t at = 0; at < VERSION_AT; at++) {
        if (!bytes || at >= size || bytes[at] != (uint8_t) "EBLISTEN"[at]) {
            return EARBENCH_NOT_AN_INDEX;
        }
    }
    if (size >= CHECKSUM_AT && read_u32(bytes + VERSION_AT) > EARBENCH_INDEX_VERSION) {
        return EARBENCH_NEWER_INDEX;
    }
    if (size < HEADER_BYTES || read_u32(bytes + VERSION_AT) != EARBENCH_INDEX_VERSION) {
        return EARBENCH_DAMAGED_INDEX;
    }
    index->track_count = read_u32(bytes + COUNTS_AT);
    index->peak_count = read_u32(bytes + COUNTS_AT + 4);
    index->pair_count = read_u32(bytes + COUNTS_AT + 8);
    uint32_t name_bytes = read_u32(bytes + COUNTS_AT + 12);
    uint64_t peaks_at = HEADER_BYTES + (uint64_t)TRACK_BYTES * index->track_count;
    uint64_t pairs_at = peaks_at + (uint64_t)PEAK_BYTES * index->peak_count;
    uint64_t names_at = pairs_at + (uint64_t)PAIR_BYTES * index->pair_count;
    uint64_t length = names_at + name_bytes;
    if (length > size || length > INT32_MAX || index->peak_count >= MOST_PEAKS ||
        crc32(bytes + COUNTS_AT, (size_t)length - COUNTS_AT) != read_u32(bytes + CHECKSUM_AT)) {
        return EARBENCH_DAMAGED_INDEX;
    }
    index->tracks = bytes + HEADER_BYTES;
    index->peaks = bytes + peaks_at;
    index->pairs = bytes + pairs_at;
    index->names = (const char *)bytes + names_at;
    bool is_sound = are_tracks_sound(index, name_bytes) && are_pairs_sound(index);
    return is_sound ? EARBENCH_OK : EARBENCH_DAMAGED_INDEX;
}

stored_track earbench_track(const earbench_index *index, uint32_t number) {
    const uint8_t *row = index->tracks + (size_t)TRACK_BYTES * number;
    stored_track track = {number, read_u32(row), first_peak(index, number + 1), read_u32(row + 4),
                          index->names + read_u32(row + 8)};
    return track;
}

stored_track earbench_track_of_peak(const earbench_index *index, uint32_t peak) {
    uint32_t low = 0, high = index->track_count;
    while (high - low > 1) {
        uint32_t middle = low + (high - low) / 2;
        if (first_peak(index, middle) <= peak) {
            low = middle;
        } else {
            high = middle;
        }
    }
    return earbench_track(index, low);
}
