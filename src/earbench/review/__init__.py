"""The page on which a listener judges detections by ear, and its server."""
