// Prints the x, y, width, height, score and class of each object that an ESP32's camera sees.
// Turn PSRAM on in the Tools menu, if it offers that, and set the Serial Monitor to 115200 baud.
#include <Arduino.h>
#include <esp_camera.h>
#include <$library.h>

constexpr int kWidth = $width, kHeight = $height, kPixelBytes = $pixel_bytes, kMostBoxes = 64;
const cascade_classifier& model = $model;
cascade_box boxes[kMostBoxes];
size_t workspace_bytes;
void* workspace;
const char* trouble = nullptr;

// For another board, take the pins from camera_pins.h in the CameraWebServer example.
void set_pins(camera_config_t& config) {
#if CONFIG_IDF_TARGET_ESP32S3  // Seeed's XIAO ESP32S3 Sense
  config.pin_pwdn = -1, config.pin_reset = -1, config.pin_xclk = 10;
  config.pin_sccb_sda = 40, config.pin_sccb_scl = 39;
  config.pin_d0 = 15, config.pin_d1 = 17, config.pin_d2 = 18, config.pin_d3 = 16;
  config.pin_d4 = 14, config.pin_d5 = 12, config.pin_d6 = 11, config.pin_d7 = 48;
  config.pin_vsync = 38, config.pin_href = 47, config.pin_pclk = 13;
#else  // AI-Thinker's ESP32-CAM
  config.pin_pwdn = 32, config.pin_reset = -1, config.pin_xclk = 0;
  config.pin_sccb_sda = 26, config.pin_sccb_scl = 27;
  config.pin_d0 = 5, config.pin_d1 = 18, config.pin_d2 = 19, config.pin_d3 = 21;
  config.pin_d4 = 36, config.pin_d5 = 39, config.pin_d6 = 34, config.pin_d7 = 35;
  config.pin_vsync = 25, config.pin_href = 23, config.pin_pclk = 22;
#endif
}

void setup() {
  Serial.begin(115200);
  camera_config_t config = {};
  set_pins(config);
  config.xclk_freq_hz = 20000000;
  config.pixel_format = PIXFORMAT_$camera_format;
  config.frame_size = FRAMESIZE_$frame_size;
  config.fb_count = 1;
  config.fb_location = psramFound() ? CAMERA_FB_IN_PSRAM : CAMERA_FB_IN_DRAM;
  if (esp_camera_init(&config) != ESP_OK)
    trouble = "The camera did not start. Check the pins, and that PSRAM is on.";
  workspace_bytes = cascade_workspace_size(&model, kWidth, kHeight, nullptr);
  workspace = malloc(workspace_bytes);
  if (!workspace) trouble = "There is too little memory. Export with a smaller --frame.";
}

// The camera's frame may be larger than ours, which is then its middle.
int detect(const camera_fb_t& frame) {
  const int width = frame.width, height = frame.height, stride = width * kPixelBytes;
  if (width < kWidth || height < kHeight || frame.len < size_t(height * stride))
    return CASCADE_BAD_ARGUMENT;
  const int corner = (height - kHeight) / 2 * stride + (width - kWidth) / 2 * kPixelBytes;
  return cascade_detect(&model, frame.buf + corner, kWidth, kHeight, stride, CASCADE_$format,
                        nullptr, workspace, workspace_bytes, boxes, kMostBoxes);
}

void loop() {
  camera_fb_t* frame = trouble ? nullptr : esp_camera_fb_get();
  if (!frame) {
    Serial.printf("%s\n", trouble ? trouble : "The camera gave no frame.");
    delay(1000);
    return;
  }
  const unsigned long began = millis();
  int count = detect(*frame);
  esp_camera_fb_return(frame);
  if (count < 0)
    Serial.printf("cascade_detect gave error %d.\n", count);
  else
    Serial.printf("%d found in %lu ms\n", count, millis() - began);
  if (count == CASCADE_TOO_MANY_BOXES) count = kMostBoxes;  // the best ones are there
  for (int i = 0; i < count; ++i) {
    const cascade_box& box = boxes[i];
    Serial.printf("%d %d %d %d %.2f %s\n", box.x, box.y, box.w, box.h, box.score,
                  box.label < 0 ? "" : model.class_names[box.label]);
  }
}
