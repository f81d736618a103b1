"""A replacement for getUserMedia: a video stream of photos, which turns its head as the arrow on the screen asks."""

import base64
import json

_FAKE_CAMERA_SCRIPT = """(initialPoses) => {
    const TICK_MILLISECONDS = 50, REACTION_TICKS = 8, MIN_FRAMES_PER_POSE = 2, STEP_DEGREES = 15;
    const [setRealInterval, clearRealInterval, sendRequest] = [setInterval, clearInterval, fetch];
    const queryShadow = (selector) => document.querySelector("evenlight-capture")?.shadowRoot?.querySelector(selector);
    const decodeImage = (base64) =>
        createImageBitmap(new Blob([Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0))]));
    let poses = {};
    const camera = window.fakeCamera = {
        tracks: [], sentFrameCount: 0, isFrozen: false, errorName: null,
        async setPoses(frames) {
            const loading = Object.entries(frames).map(async ([yaw, frame]) => [yaw, await decodeImage(frame)]);
            poses = Object.fromEntries(await Promise.all(loading));
            // The first frame to be presented may have been drawn before the change.
            const video = queryShadow("video");
            for (let count = 0; video?.srcObject && count < 2; count++) {
                await new Promise((resolve) => video.requestVideoFrameCallback(resolve));
            }
        },
    };
    const initialized = camera.setPoses(initialPoses);
    window.fetch = (url, request) => {
        if (String(url).endsWith("/frames")) camera.sentFrameCount++;
        return sendRequest(url, request);
    };
    if (navigator.mediaDevices) navigator.mediaDevices.getUserMedia = async () => {
        await initialized;
        if (camera.errorName) throw new DOMException("", camera.errorName);
        const canvas = document.createElement("canvas");
        const context = canvas.getContext("2d");
        const stream = canvas.captureStream();
        let [yaw, targetYaw, tickCount, movedAtFrameCount] = [0, 0, 0, 0];
        // Each pose lasts for sent frames, not for a time, so that a loaded machine skips none.
        const moveHead = () => {
            const promptedYaw = { left: -30, right: 30 }[queryShadow(".arrow")?.classList[1]] ?? 0;
            tickCount = promptedYaw === targetYaw ? 0 : tickCount + 1;
            if (tickCount >= REACTION_TICKS) targetYaw = promptedYaw;
            if (camera.sentFrameCount < movedAtFrameCount + MIN_FRAMES_PER_POSE) return;
            if (yaw !== targetYaw) movedAtFrameCount = camera.sentFrameCount;
            yaw += STEP_DEGREES * Math.sign(targetYaw - yaw);
        };
        const timer = setRealInterval(() => {
            if (!stream.active) return clearRealInterval(timer);
            if (camera.isFrozen) return;
            moveHead();
            const pose = poses[yaw] ?? poses[0];
            const { width, height } = pose ?? { width: 320, height: 240 };
            if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
            if (pose) context.drawImage(pose, 0, 0);
            else Object.assign(context, { fillStyle: "grey" }).fillRect(0, 0, width, height);
        }, TICK_MILLISECONDS);
        camera.tracks.push(stream.getTracks()[0]);
        return stream;
    };
}"""


def _encode_poses(poses):
    return {str(yaw): base64.b64encode(frame).decode() for yaw, frame in poses.items()}


class FakeCamera:
    """Shows `poses`, frames by yaw in degrees to the person's own right, on every page that `page` loads.

    Create it before the page loads and before `page.clock.install`, so that it draws in real time.
    """

    def __init__(self, page, poses=None):
        self._page = page
        page.add_init_script(f"({_FAKE_CAMERA_SCRIPT})({json.dumps(_encode_poses(poses or {}))})")

    def show_poses(self, poses):
        self._page.evaluate("(poses) => fakeCamera.setPoses(poses)", _encode_poses(poses))

    def show_frame(self, frame):
        self.show_poses({0: frame})

    def show_empty_scene(self):
        self.show_poses({})

    def set_state(self, **state):
        """Set `isFrozen`, or the `errorName` with which getUserMedia rejects."""
        self._page.evaluate("(state) => void Object.assign(fakeCamera, state)", state)

    def unplug(self):
        self.set_state(errorName="NotFoundError")
        self._page.evaluate("fakeCamera.tracks.at(-1).dispatchEvent(new Event('ended'))")

    def plug_in(self):
        self.set_state(errorName=None)
        self._page.evaluate("navigator.mediaDevices.dispatchEvent(new Event('devicechange'))")

    def list_track_states(self):
        return self._page.evaluate("fakeCamera.tracks.map((track) => track.readyState)")

    def wait_for_sent_frames(self, frame_count):
        """Wait until the page has sent `frame_count` more frames to a session."""
        expected = self._page.evaluate("fakeCamera.sentFrameCount") + frame_count
        self._page.wait_for_function("(expected) => fakeCamera.sentFrameCount >= expected", arg=expected)
