// A stand-in for what the sketch uses of Espressif's camera driver. The frame comes from stdin,
// and must have the size and the format that the sketch asked for.
#include <cstdint>
#include <cstdio>

enum { ESP_OK };
enum pixformat_t { PIXFORMAT_RGB565, PIXFORMAT_GRAYSCALE };
enum framesize_t { FRAMESIZE_QQVGA, FRAMESIZE_QVGA };
enum camera_fb_location_t { CAMERA_FB_IN_PSRAM, CAMERA_FB_IN_DRAM };

struct camera_config_t {
  int pin_pwdn, pin_reset, pin_xclk, pin_sccb_sda, pin_sccb_scl, pin_vsync, pin_href, pin_pclk;
  int pin_d0, pin_d1, pin_d2, pin_d3, pin_d4, pin_d5, pin_d6, pin_d7;
  int xclk_freq_hz;
  pixformat_t pixel_format;
  framesize_t frame_size;
  size_t fb_count;
  camera_fb_location_t fb_location;
};
struct camera_fb_t {
  uint8_t* buf;
  size_t len, width, height;
};

static uint8_t camera_bytes[2 * 320 * 240 + 1];
static camera_fb_t camera_frame = {camera_bytes, 0, 0, 0};

inline int esp_camera_init(const camera_config_t* config) {
  camera_fb_t& frame = camera_frame;
  frame.width = config->frame_size == FRAMESIZE_QVGA ? 320 : 160;
  frame.height = frame.width * 3 / 4;
  frame.len = frame.width * frame.height * (config->pixel_format == PIXFORMAT_RGB565 ? 2 : 1);
  return ESP_OK;
}
inline void esp_camera_fb_return(camera_fb_t*) {}
inline camera_fb_t* esp_camera_fb_get() {
  const size_t n_read = std::fread(camera_bytes, 1, sizeof camera_bytes, stdin);
  return n_read == camera_frame.len ? &camera_frame : nullptr;
}
